// An optimizer's state to and from a map of names.
#include <xtape/check.hpp>
#include <xtape/detail/name_table.hpp>
#include <xtape/optimizer.hpp>
#include <xtape/tape.hpp>

namespace xtape {
namespace {

std::string numbered(size_t slot, std::string_view name) { return fmt::format("{}.{}", slot, name); }

/// Usually the moments show which shape of parameter a state is for. Where they do not, this entry does.
constexpr const char* parameter_shape = "parameter.shape";

/// Hands out the given tensors, each once.
class StateReader {
 public:
  explicit StateReader(State given) : left_(std::move(given)) {}

  bool has(const std::string& name) const { return left_.contains(name); }

  Tensor take(const std::string& name) {
    auto entry = left_.extract(name);
    require(entry && entry.mapped().defined(), "load_state", "the state is not this optimizer's; missing: {}",
            name);
    return entry.mapped();
  }

  double number(const std::string& name) {
    const double value = take(name).item();
    require(value >= 0 && value < 0x1p53, "load_state", "{} is {}", name, value);
    return value;
  }

  void require_all_taken() const {
    std::vector<std::string> names;
    for (const auto& [name, tensor] : left_) names.push_back(name);
    require(names.empty(), "load_state", "unexpected for this optimizer: {}", detail::listed(names));
  }

 private:
  State left_;
};

}  // namespace

State Optimizer::state() const {
  const NoGrad unrecorded;
  State snapshot;
  for (size_t i = 0; i < groups_.size(); ++i) {
    snapshot[fmt::format("group.{}.lr", i)] = full({}, groups_[i].lr, DType::float64);
    snapshot[fmt::format("group.{}.ratio", i)] = full({}, groups_[i].ratio, DType::float64);
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot slot = slots_[i];
    prepare_moments(slot);
    const Shape& shape = slot.parameter.shape();
    snapshot[numbered(i, "step")] = full({}, slot.steps, DType::int64);
    for (size_t m = 0; m < slot.moments.size(); ++m) {
      const Tensor& moment = slot.moments[m];
      snapshot[numbered(i, moment_names_[m])] = moment.clone();
      if (moment.shape() != shape || moment.dtype() != slot.dtype)
        snapshot[numbered(i, parameter_shape)] = Tensor(shape, {shape.size()});
    }
  }
  return snapshot;
}

void Optimizer::load_state(const State& given) {
  const NoGrad unrecorded;
  StateReader reader(given);
  std::vector<Group> groups = groups_;
  for (size_t i = 0; i < groups.size(); ++i) {
    groups[i].lr = reader.number(fmt::format("group.{}.lr", i));
    groups[i].ratio = reader.number(fmt::format("group.{}.ratio", i));
  }
  std::vector<Slot> slots = slots_;
  for (size_t i = 0; i < slots.size(); ++i) {
    Slot& slot = slots[i];
    const auto require_shape = [&](const std::string& name, const Shape& shape) {
      require(shape == slot.parameter.shape(), "load_state",
              "{} is misshapen: it is for a parameter {}, not {}", numbered(i, name), shape,
              slot.parameter.shape());
    };
    const bool any_form = reader.has(numbered(i, parameter_shape));
    if (any_form) {
      const Tensor extents = reader.take(numbered(i, parameter_shape));
      require_shape(parameter_shape,
                    Shape(extents.data<int64_t>(), extents.data<int64_t>() + extents.size()));
    }
    slot.steps = static_cast<int64_t>(reader.number(numbered(i, "step")));
    slot.dtype = slot.parameter.dtype();
    slot.moments.clear();
    for (const std::string& name : moment_names_) {
      const Tensor moment = reader.take(numbered(i, name));
      if (!any_form) require_shape(name, moment.shape());
      slot.moments.push_back((any_form ? moment : moment.to(slot.dtype)).clone());
    }
  }
  reader.require_all_taken();
  groups_ = std::move(groups);
  slots_ = std::move(slots);
}

}  // namespace xtape
