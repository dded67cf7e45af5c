// The loops of products, convolutions, pooling and recurrences.
#pragma once

#include "../graph.hpp"
#include "loops.hpp"

namespace xtape::exporting {

/// The amounts are in pairs, from the last axis backwards.
View padded(Loops& loops, const Expression& x, const View& value, const std::vector<trace::Number>& amounts);
View multiplied(Loops& loops, const Expression& a, const Expression& b, const Shape& result);
View convolved(Loops& loops, const Node& node, const Expression& x, const Expression& weight);
View pooled(Loops& loops, const Node& node, const Expression& x);
/// The outputs. The last states follow them in the same room, where `last_state` finds them.
View recurred(Loops& loops, const Node& node, const std::vector<Expression>& inputs);
View last_state(const View& outputs, int64_t part);

}  // namespace xtape::exporting
