#pragma once

#include <xtape/recurrence.hpp>

namespace xtape {

/// `recurrence` as one entry on the tape, for arguments that have been checked.
RecurrentResult fused_recurrence(RecurrentCell cell, const Tensor& x, const RecurrentWeights& weights,
                                 const RecurrenceOptions& options);

}  // namespace xtape
