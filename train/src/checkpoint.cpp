#include "checkpoint.hpp"

#include <xtape/check.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

namespace xtape {
namespace {

constexpr const char* checkpoint_key = "xtape.checkpoint";
constexpr const char* checkpoint_version = "2";

template <class Map>
void put_under(Map& all, const std::string& prefix, const Map& part) {
  for (const auto& [name, value] : part) all[prefix + name] = value;
}

template <class Map>
Map take_under(const Map& all, const std::string& prefix) {
  Map part;
  for (const auto& [name, value] : all)
    if (name.starts_with(prefix)) part[name.substr(prefix.size())] = value;
  return part;
}

void check_checkpoint_version(const std::filesystem::path& path, const Settings& metadata) {
  const auto version = metadata.find(checkpoint_key);
  if (version == metadata.end()) fail(ErrorCode::data, path.string(), "this is not an xtape checkpoint");
  if (version->second != checkpoint_version && version->second != "1")
    fail(ErrorCode::data, path.string(),
         "the checkpoint has format version {}, but this xtape reads up to {}: use a newer xtape",
         version->second, checkpoint_version);
}

// A row for each measurement: step, rate, training loss and, if there is one, validation loss.
Tensor pack_history(const std::vector<Measurement>& history) {
  std::vector<double> cells;
  for (const Measurement& m : history) {
    cells.insert(cells.end(), {static_cast<double>(m.step), m.lr, m.train_loss});
    if (m.valid_loss) cells.push_back(*m.valid_loss);
  }
  return Tensor(cells, {history.size(), history.empty() ? 3 : cells.size() / history.size()});
}

std::vector<Measurement> unpack_history(const Tensor& table) {
  std::vector<Measurement> history;
  for (int64_t i = 0; i < table.shape()[0]; ++i) {
    const double* row = table.data<double>() + i * table.shape()[1];
    history.push_back({static_cast<int64_t>(row[0]), row[1], row[2]});
    if (table.shape()[1] == 4) history.back().valid_loss = row[3];
  }
  return history;
}

void require_unchanged(const std::filesystem::path& checkpoint, Settings then, Settings now) {
  for (const auto& [name, value] : then) now.try_emplace(name);
  for (const auto& [name, value] : now)
    if (then[name] != value)
      fail(ErrorCode::data, checkpoint.string(),
           "cannot resume, since {} has changed: it was \"{}\" and is now \"{}\"", name, then[name], value);
}

}  // namespace

Settings read_checkpoint_settings(const std::filesystem::path& checkpoint) {
  const Settings metadata = read_safetensors_header(checkpoint).metadata;
  check_checkpoint_version(checkpoint, metadata);
  return take_under(metadata, "settings.");
}

Checkpoint Checkpoint::read(const std::filesystem::path& path) {
  const Safetensors file = read_safetensors(path);
  check_checkpoint_version(path, file.metadata);
  verify_seal(path, file);
  const auto stored = [&](const std::string& name, DType dtype, const auto& is_well_formed) {
    const auto found = file.tensors.find(name);
    if (found == file.tensors.end() || found->second.dtype() != dtype || !is_well_formed(found->second))
      fail(ErrorCode::data, path.string(), "the checkpoint is damaged: \"{}\" is missing or malformed", name);
    return found->second;
  };
  const auto is_count = [](const Tensor& t) { return t.size() == 1 && t.item() >= 0; };
  const auto is_pairs = [](const Tensor& t) { return t.size() % 2 == 0 && all_finite(t); };
  const auto is_history = [](const Tensor& t) {
    return t.rank() == 2 && (t.shape()[1] == 3 || t.shape()[1] == 4) && all_finite(t);
  };
  return {.settings = take_under(file.metadata, "settings."),
          .loop_settings = take_under(file.metadata, "fit."),
          .seed = *stored("seed", DType::int64, is_count).data<int64_t>(),
          .step = *stored("step", DType::int64, is_count).data<int64_t>(),
          .train_loss = PooledLoss::unpack(stored("train_loss", DType::float64, is_pairs)),
          .history = unpack_history(stored("history", DType::float64, is_history)),
          .weights = take_under(file.tensors, "weights."),
          .best_weights = take_under(file.tensors, "best."),
          .optimizer = take_under(file.tensors, "optimizer."),
          .average = take_under(file.tensors, "average.")};
}

void Checkpoint::require_settings(const std::filesystem::path& path, const Settings& users,
                                  const Settings& loops) const {
  require_unchanged(path, settings, users);
  // Data that had no checksum then, as `prepare`'s had not in format 1, is known by its rows alone.
  Settings then = loop_settings;
  for (const auto& [name, now] : loops) {
    const size_t sum_at = then[name].find("checksum 00000000");
    if (sum_at != std::string::npos && now.starts_with(then[name].substr(0, sum_at))) then[name] = now;
  }
  require_unchanged(path, then, loops);
}

std::string Checkpoint::find_unsound(Weights& trained) const {
  if (const std::string name = trained.find_unsound(weights); !name.empty()) return "weights." + name;
  if (const std::string name = trained.find_unsound(best_weights); !name.empty()) return "best." + name;
  for (const auto& [name, tensor] : optimizer)
    if (!is_sound(tensor, false)) return "optimizer." + name;
  return "";
}

void Checkpoint::write(const std::filesystem::path& path) const {
  Safetensors file{{{"seed", Tensor({seed}, {1})},
                    {"step", Tensor({step}, {1})},
                    {"train_loss", train_loss.pack()},
                    {"history", pack_history(history)}},
                   {{checkpoint_key, checkpoint_version}}};
  put_under(file.tensors, "weights.", weights);
  put_under(file.tensors, "best.", best_weights);
  put_under(file.tensors, "optimizer.", optimizer);
  put_under(file.tensors, "average.", average);
  put_under(file.metadata, "settings.", settings);
  put_under(file.metadata, "fit.", loop_settings);
  write_sealed(path, std::move(file));
}

}  // namespace xtape
