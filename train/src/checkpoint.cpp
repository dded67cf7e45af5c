#include "checkpoint.hpp"

#include <xtape/check.hpp>
#include <xtape/files.hpp>

namespace xtape {
namespace {

constexpr const char* checkpoint_key = "xtape.checkpoint";
constexpr const char* checkpoint_version = "1";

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
  if (version->second != checkpoint_version)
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

}  // namespace

Settings read_checkpoint_settings(const std::filesystem::path& checkpoint) {
  const Settings metadata = read_safetensors_header(checkpoint).metadata;
  check_checkpoint_version(checkpoint, metadata);
  return take_under(metadata, "settings.");
}

Checkpoint Checkpoint::read(const std::filesystem::path& path) {
  const Safetensors file = read_safetensors(path);
  check_checkpoint_version(path, file.metadata);
  const auto stored = [&](const std::string& name, DType dtype, const auto& is_sound) {
    const auto found = file.tensors.find(name);
    if (found == file.tensors.end() || found->second.dtype() != dtype || !is_sound(found->second))
      fail(ErrorCode::data, path.string(), "the checkpoint is damaged: \"{}\" is missing or malformed", name);
    return found->second;
  };
  const auto is_count = [](const Tensor& t) { return t.size() == 1 && t.item() >= 0; };
  const auto is_pair = [](const Tensor& t) { return t.size() == 2; };
  const auto is_history = [](const Tensor& t) {
    return t.rank() == 2 && (t.shape()[1] == 3 || t.shape()[1] == 4);
  };
  const Tensor train_loss = stored("train_loss", DType::float64, is_pair);
  return {.settings = take_under(file.metadata, "settings."),
          .loop_settings = take_under(file.metadata, "fit."),
          .seed = *stored("seed", DType::int64, is_count).data<int64_t>(),
          .step = *stored("step", DType::int64, is_count).data<int64_t>(),
          .train_loss = {train_loss.data<double>()[0], train_loss.data<double>()[1]},
          .history = unpack_history(stored("history", DType::float64, is_history)),
          .weights = take_under(file.tensors, "weights."),
          .best_weights = take_under(file.tensors, "best."),
          .optimizer = take_under(file.tensors, "optimizer.")};
}

State Checkpoint::tensors() const {
  State all{{"seed", Tensor({seed}, {1})},
            {"step", Tensor({step}, {1})},
            {"train_loss", Tensor({train_loss.total, train_loss.count}, {2})},
            {"history", pack_history(history)}};
  put_under(all, "weights.", weights);
  put_under(all, "best.", best_weights);
  put_under(all, "optimizer.", optimizer);
  return all;
}

void Checkpoint::write(const std::filesystem::path& path) const {
  Settings metadata{{checkpoint_key, checkpoint_version}};
  put_under(metadata, "settings.", settings);
  put_under(metadata, "fit.", loop_settings);
  write_safetensors(path, tensors(), metadata);
}

}  // namespace xtape
