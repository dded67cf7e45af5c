// The commands, and what each is told.
#pragma once

#include <string>
#include <vector>

#include <xtape/detail/run_options.hpp>
#include <xtape/ranks.hpp>

namespace xtape::cli {

using namespace recipes;

/// What may differ between a run and its resumption.
struct SessionOptions {
  std::string folder;
  double checkpoint_seconds = 30;
  bool json = false;
};

/// For eval, predict and export.
struct ModelOptions {
  std::string model;
  DataFiles files;
  TableFlags table;
  Names keep;
  std::string out;
  std::string name_space = "model";
  double interval = 0;
  bool importance = false;
  bool json = false;
};

struct GenerateOptions {
  std::string model, prompt;
  int64_t length = 500, top_k = 0, seed = 0;
  double temperature = 0.8;
};

struct SummaryOptions {
  std::string model, net, dtype;
  Names input, output;
};

struct BenchOptions {
  /// A JSON file; without one, a few built-in workloads.
  std::string workloads;
  std::vector<std::string> only;
  std::string precision;
  double seconds = 1;
  bool json = false;
};

/// Times a training step of each workload.
void bench(const BenchOptions& options);

/// These two return the exit status. `ranks` is null without --mpi.
int train(RunOptions options, const SessionOptions& session, Ranks* ranks);
int resume(const SessionOptions& session, Ranks* ranks);

void eval(const ModelOptions& options);
void predict(const ModelOptions& options);
void export_model(const ModelOptions& options);
void summary(const SummaryOptions& options);
void generate(const GenerateOptions& options);

}  // namespace xtape::cli
