#include "call.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include <xtape/check.hpp>

namespace xtape::cli {
namespace {

void refuse(bool wrong, const char* why) {
  if (wrong) throw UsageError(why);
}

void check_train(const RunOptions& o) {
  const bool task = !o.task.empty(), table = !o.targets.empty(), arrays = !o.files.labels.empty(),
             text = o.context > 0;
  const bool images = o.files.is_folder();
  refuse(images && (table || arrays || text),
         "a folder is read as images, so it takes no --target, --labels or --context");
  refuse(!images && o.image_size != RunOptions().image_size, "--image-size is for a folder of images");
  const int kinds = task + table + arrays + text + images;
  refuse(!task && o.files.data.empty(), "train needs a data file, or --task");
  refuse(task && !o.files.data.empty(), "train takes a data file or --task, not both");
  refuse(kinds > 1, "only one of --task, --target, --labels and --context can be given");
  refuse(kinds == 0 && o.init.empty(),
         "say what to predict: --target COLUMN for a table, --labels FILE for an array, or --context N for a "
         "text");
  refuse(!table && !(o.window == 0 && o.ignore.empty() && o.numeric.empty() && o.categorical.empty()),
         "--window, --ignore, --numeric and --categorical are for a table, with --target");
  refuse(o.horizon > 1 && o.window == 0, "--horizon needs --window");
  if (o.init.empty()) {
    refuse(o.window == 0 && !(o.series.empty() && o.known.empty()), "--series and --known need --window");
    refuse(!table && !(o.group.empty() && o.weight.empty()),
           "--group and --weight are for a table, with --target");
  }
  refuse(!arrays && !o.files.lengths.empty(), "--lengths is for an array, with --labels");
  refuse(o.epochs != RunOptions::unset && o.steps != RunOptions::unset, "give --epochs or --steps, not both");

  const bool valid = !o.valid.data.empty();
  refuse(valid && task, "a task makes its own validation data, so it takes no --valid");
  refuse(valid && o.valid_fraction != RunOptions::unset, "give --valid or --valid-fraction, not both");
  refuse((valid && arrays) == o.valid.labels.empty(), "an array's --valid and --valid-labels go together");
  refuse((valid && !o.files.lengths.empty()) == o.valid.lengths.empty(),
         "--valid-lengths goes with --valid and --lengths");
  o.table.options();
}

void check_summary(const SummaryOptions& o, bool described) {
  refuse(o.model.empty() != described, "summary takes a model, or --net with --input");
  refuse(described && o.input.empty(), "--net needs --input, such as --input B,16");
  refuse(!described && !(o.input.empty() && o.output.empty() && o.dtype.empty()),
         "a model has its own --input, --output and --dtype");
}

}  // namespace

std::string read_typed_file(const std::string& path, std::string_view what) {
  constexpr std::streamsize limit = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(limit + 1, '\0');
  text.resize(file.read(text.data(), limit + 1).gcount());
  if (!file.is_open() || file.bad()) fail(ErrorCode::io, path, "cannot read it: {}", std::strerror(errno));
  require(std::ssize(text) <= limit, path, "{} is over the limit of 1 MiB", what);
  require(!text.empty(), path, "expected {}, but the file is empty", what);
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

bool overrides(std::string_view typed, std::string_view configured) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr std::array alternatives{Pair{"--epochs", "--steps"}, Pair{"--net", "--net-file"},
                                    Pair{"--valid", "--valid-fraction"}, Pair{"data", "--task"}};
  return typed == configured || std::any_of(alternatives.begin(), alternatives.end(), [&](const Pair& pair) {
           return pair == Pair{typed, configured} || pair == Pair{configured, typed};
         });
}

void check_call(const Call& call) {
  const bool has_net = !call.run.net.empty() || !call.summary.net.empty();
  refuse(has_net && !call.net_file.empty(), "give --net or --net-file, not both");
  if (call.command == "train") check_train(call.run);
  if (call.command == "summary") check_summary(call.summary, has_net || !call.net_file.empty());
}

}  // namespace xtape::cli
