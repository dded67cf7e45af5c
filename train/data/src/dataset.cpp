#include <xtape/dataset.hpp>

#include <fmt/ranges.h>

#include <numeric>

#include <xtape/check.hpp>
#include <xtape/files.hpp>
#include <xtape/ops.hpp>

namespace xtape {
namespace {

template <class Change>
Batch with_each(Batch batch, Change change) {
  for (Tensor* usual : {&batch.x, &batch.y, &batch.lengths})
    if (usual->defined()) *usual = change(*usual);
  for (auto& [name, tensor] : batch.others) tensor = change(tensor);
  return batch;
}

Tensor& place_of(Batch& batch, const std::string& name) {
  if (name == "lengths") return batch.lengths;
  return name == "x" ? batch.x : name == "y" ? batch.y : batch.others[name];
}

}  // namespace

Batch Batch::of(const Named& tensors) {
  Batch batch;
  for (const auto& [name, tensor] : tensors) {
    require(tensor.defined(), "Batch", "the tensor \"{}\" is undefined", name);
    place_of(batch, name) = tensor;
  }
  return batch;
}

const Tensor& Batch::operator[](std::string_view name) const {
  const Tensor* usual = name == "x" ? &x : name == "y" ? &y : name == "lengths" ? &lengths : nullptr;
  if (usual && usual->defined()) return *usual;
  if (const auto found = others.find(name); found != others.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& [other, tensor] : all()) names.push_back(other);
  fail(ErrorCode::constraint, "Batch", "there is no tensor \"{}\"; it has {}", name,
       fmt::format("{}", names));
}

std::vector<std::pair<std::string, Tensor>> Batch::all() const {
  std::vector<std::pair<std::string, Tensor>> named{{"x", x}, {"y", y}, {"lengths", lengths}};
  named.insert(named.end(), others.begin(), others.end());
  std::erase_if(named, [](const auto& each) { return !each.second.defined(); });
  return named;
}

Batch Batch::take(std::span<const int64_t> rows) const {
  const Tensor index(rows, {rows.size()});
  return with_each(*this, [&](const Tensor& all) { return index_select(all, 0, index); });
}

Batch Batch::join(const std::vector<Batch>& parts) {
  require(!parts.empty(), "Batch", "expected at least one batch to join");
  Named joined;
  for (const auto& [name, first] : parts.front().all()) {
    std::vector<Tensor> each;
    each.reserve(parts.size());
    for (const Batch& part : parts) each.push_back(part[name]);
    joined[name] = concat(each);
  }
  return of(joined);
}

Dataset::Dataset(const Tensor& x, const Tensor& y, const Tensor& lengths)
    : Dataset(in_memory({x, y, lengths})) {}

Dataset Dataset::of(const Batch::Named& tensors) { return in_memory(Batch::of(tensors)); }

Dataset Dataset::in_memory(Batch whole) {
  whole = with_each(whole, detach);
  const auto tensors = whole.all();
  require(!tensors.empty(), "Dataset", "expected at least one tensor");
  const auto& [first_name, first] = tensors.front();
  for (const auto& [name, tensor] : tensors) {
    require(tensor.rank() > 0 && tensor.shape()[0] == first.shape()[0], "Dataset",
            "{} {} and {} {} must have the same first axis, a position for each example", first_name,
            first.shape(), name, tensor.shape());
  }
  if (whole.lengths.defined()) {
    require(whole.lengths.rank() == 1, "Dataset", "expected lengths [{}], got {}", first.shape()[0],
            whole.lengths.shape());
  }
  const auto gather = [whole](Rows rows) { return whole.take(rows); };
  const auto checksum = [tensors] {
    uint32_t sum = 0;
    for (const auto& [name, tensor] : tensors) sum = checksum_of(tensor.bytes(), sum);
    return sum;
  };
  return {first.shape()[0], gather, checksum};
}

Dataset::Dataset(int64_t rows, Gather gather, Checksum checksum)
    : rows_(rows), gather_(std::move(gather)), checksum_(std::move(checksum)) {
  require(rows == 0 || (rows > 0 && gather_), "Dataset",
          "expected a count of rows and a function to gather them");
}

Batch Dataset::gather(Rows rows) const {
  for (const int64_t row : rows)
    require(row >= 0 && row < rows_, "gather", "example {} is outside the dataset's {}", row, rows_);
  return gather_ ? gather_(rows) : Batch();
}

Batch Dataset::gather(int64_t first, int64_t end) const {
  pool::Vector<int64_t> rows(std::max<int64_t>(end - first, 0));
  std::iota(rows.begin(), rows.end(), first);
  return gather(rows);
}

Dataset Dataset::subset(std::vector<int64_t> rows) const {
  const auto kept = std::make_shared<const std::vector<int64_t>>(std::move(rows));
  const auto gather_kept = [kept, whole = *this](Rows asked) {
    pool::Vector<int64_t> places(asked.begin(), asked.end());
    for (int64_t& place : places) place = (*kept)[place];
    return whole.gather(places);
  };
  const auto checksum_kept = [kept, whole = checksum_] {
    return checksum_of(std::as_bytes(std::span(*kept)), whole());
  };
  return {std::ssize(*kept), gather_kept, checksum_ ? checksum_kept : Checksum()};
}

Dataset Dataset::with(const std::string& name, const Tensor& values) const {
  const Dataset added = of({{name, values}});
  require(added.rows() == rows_, "Dataset", "{} {} must have a position for each of {} examples", name,
          values.shape(), rows_);
  const auto gather_both = [rest = *this, added, name](Rows rows) {
    Batch batch = rest.gather(rows);
    place_of(batch, name) = added.gather(rows)[name];
    return batch;
  };
  return {rows_, gather_both,
          [rest = *this, values] { return checksum_of(values.bytes(), rest.checksum()); }};
}

}  // namespace xtape
