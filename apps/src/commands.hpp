#pragma once

#include <xtape/ranks.hpp>

#include "options.hpp"

namespace xtape::cli {

/// These two return the exit status. `ranks` is null without --mpi.
int train(RunOptions options, const SessionOptions& session, Ranks* ranks);
int resume(const SessionOptions& session, Ranks* ranks);

void eval(const ModelOptions& options);
void predict(const ModelOptions& options);
void export_model(const ModelOptions& options);
void summary(const SummaryOptions& options);
void generate(const GenerateOptions& options);

}  // namespace xtape::cli
