#include "loops.hpp"

#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/ops.hpp>

namespace xtape::exporting {
namespace {

constexpr int64_t cache_line = 64;

/// Puts the parts in the places of the $ signs.
std::string filled_in(std::string_view text, const std::vector<std::string>& parts) {
  std::string filled;
  for (size_t next = 0; const char c : text) filled += c == '$' ? parts.at(next++) : std::string(1, c);
  return filled;
}

/// The fewest loops that walk all the views over `shape`, whose strides then are for those loops.
Shape merge_axes(const Shape& shape, std::vector<View>& views) {
  Shape merged;
  std::vector<Shape> strides(views.size());
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool continues = !merged.empty();
    for (size_t i = 0; continues && i < views.size(); ++i)
      continues = strides[i].back() == views[i].strides[axis] * shape[axis];
    if (!continues) merged.push_back(1);
    merged[-1] *= shape[axis];
    for (size_t i = 0; i < views.size(); ++i) {
      if (!continues) strides[i].push_back(0);
      strides[i][-1] = views[i].strides[axis];
    }
  }
  for (size_t i = 0; i < views.size(); ++i) views[i].strides = strides[i];
  return merged;
}

std::string loop_along(const Shape& shape, int axis) {
  return fmt::format("for (Index i{0} = 0; i{0} < {1}; ++i{0}) ", axis, shape[axis]);
}

/// What a view of a constant sees.
Tensor elements_of(const View& view) {
  Tensor positions = full({}, view.offset, DType::int64);
  for (int axis = 0; axis < view.shape.size(); ++axis)
    positions = unsqueeze(positions, -1) + arange(view.shape[axis], DType::int64) * view.strides[axis];
  return index_select(flatten(view.constant), 0, positions);
}

}  // namespace

View View::dense(std::string array, DType dtype, const Shape& shape) {
  return View{.array = std::move(array), .dtype = dtype}.reshaped(shape);
}

View View::of(const Tensor& constant) {
  return View{.constant = constant, .dtype = constant.dtype()}.reshaped(constant.shape());
}

bool View::is_dense() const {
  const Shape packed = reshaped(shape).strides;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != packed[axis]) return false;
  }
  return true;
}

View View::reshaped(const Shape& other) const {
  View view = *this;
  view.shape = view.strides = other;
  for (int64_t axis = other.size() - 1, step = 1; axis >= 0; step *= other[axis--]) view.strides[axis] = step;
  return view;
}

View View::broadcast(const Shape& other) const {
  View view = *this;
  view.shape = view.strides = other;
  for (int axis = -1; axis >= -other.size(); --axis)
    view.strides[axis] = axis >= -shape.size() && shape[axis] != 1 ? strides[axis] : 0;
  return view;
}

View View::permuted(const Axes& order) const {
  View view = *this;
  for (int axis = 0; axis < order.size(); ++axis)
    view.shape[axis] = shape[order[axis]], view.strides[axis] = strides[order[axis]];
  return view;
}

View View::sliced(int axis, int64_t start, int64_t count) const {
  View view = *this;
  view.offset += start * strides[axis];
  view.shape[axis] = count;
  return view;
}

View Loops::allocate(DType dtype, const Shape& shape) {
  auto& rooms = rooms_[dtype];
  std::erase_if(rooms, [](const auto& room) { return room.second.holders.expired(); });
  const int64_t line = cache_line / size_of(dtype);
  const int64_t size = std::max<int64_t>(detail::divide_up(shape.elements(), line), 1) * line;
  int64_t start = 0;  // of the first gap that is large enough
  for (auto room = rooms.begin(); room != rooms.end() && room->first < start + size; ++room)
    start = room->second.end;
  View view = View::dense(fmt::format("workspace.{}", workspace_member(dtype)), dtype, shape);
  view.offset = start;
  view.room = std::make_shared<char>();
  rooms[start] = {start + size, view.room};
  code_.workspace[dtype] = std::max(code_.workspace[dtype], start + size);
  return view;
}

View Loops::stored(const Expression& x) { return x.is_view() ? x.operands[0] : dense(x); }

View Loops::dense(const Expression& x) {
  const View& first = x.operands[0];
  if (x.is_view() && first.is_dense()) return first.reshaped(first.shape);
  if (x.is_view() && first.array.empty()) return View::of(elements_of(first));
  View out = allocate(x.dtype, x.shape());
  assign(out, x);
  return out;
}

Expression Loops::apply(std::string_view text, const std::vector<Expression>& arguments, const Shape& shape) {
  constexpr size_t longest_text = 2000;  // beyond this a compiler slows down, and nothing more is gained
  Expression result;
  std::vector<std::string> parts;
  for (const Expression& given : arguments) {
    // What is broadcast is worked out once, rather than for each use.
    const bool inlined = given.shape().elements() == shape.elements() && given.text.size() < longest_text;
    const Expression argument = inlined ? given : stored(given);
    parts.push_back(argument.text);
    for (const View& operand : argument.operands) result.operands.push_back(operand.broadcast(shape));
    result.dtype = argument.dtype;
  }
  result.text = filled_in(text, parts);
  return result;
}

std::string Loops::name_of(const View& view) {
  return view.array.empty() ? code_.add_numbers(view.constant) : view.array;
}

std::string Loops::pointer(const View& view, const Shape& shape) {
  std::string sum = name_of(view);
  if (view.offset != 0) sum += fmt::format(" + {}", view.offset);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (view.strides[axis] != 0) sum += fmt::format(" + i{} * {}", axis, view.strides[axis]);
  }
  return sum;
}

void Loops::for_each(const Shape& shape, std::vector<View> views, std::string_view statement) {
  if (shape.elements() == 0) return;
  const Shape merged = merge_axes(shape, views);
  std::vector<std::string> pointers(views.size());
  std::ranges::transform(views, pointers.begin(), [&](const View& view) { return pointer(view, merged); });
  text += "  ";
  for (int axis = 0; axis < merged.size(); ++axis) text += loop_along(merged, axis);
  text += filled_in(statement, pointers) + ";\n";
}

// The last axis is taken a vector at a time. The loops that reduce are the inner ones, around a running
// total.
void Loops::reduce(const View& out, const Expression& x, const Reduction& reduction) {
  if (out.shape.elements() == 0) return;
  std::vector<View> views = x.operands;
  views.push_back(out.broadcast(x.shape()));
  Shape shape = merge_axes(x.shape(), views);
  if (shape.empty()) {
    shape = 1;
    for (View& view : views) view.strides = 1;
  }
  const View result = views.back();
  views.pop_back();
  const int last = shape.size() - 1;
  std::vector<std::string> loads(views.size());
  std::ranges::transform(views, loads.begin(), [&](const View& view) {
    return fmt::format("load<V, {}>({})", view.strides[last], pointer(view, shape));
  });

  std::string kept, reduced, value = filled_in(x.text, loads);
  for (int axis = 0; axis < last; ++axis)
    (result.strides[axis] == 0 ? reduced : kept) += loop_along(shape, axis);
  const std::string vectors = fmt::format(
      "for (Index due = 0; due < {1}; due += lanes<V>) {{\n      [[maybe_unused]] const Index i{0} = "
      "start<V, {1}>(due);\n      ",
      last, shape[last]);
  const std::string target = pointer(result, shape);
  const std::string totals = fmt::format(
      "const auto combine = [](auto a, auto b) {{ return {}; }};\n      V total = all<V>({});\n      {}",
      reduction.combine, reduction.neutral, reduced);
  text += fmt::format("  {{\n    using T = {};\n    using V = Vector<T, {}>;\n    {}", type_name(x.dtype),
                      shape[last], kept);
  if (result.strides[last] == 0) {  // the last axis is reduced, so the lanes are combined at the end
    text += fmt::format(
        "{{\n      {}{}total = combine(total, unseen<V, {}>({}, due, all<V>({})));\n      }}\n"
        "      store<1>({}, across(total, combine));\n",
        totals, vectors, shape[last], value, reduction.neutral, target);
  } else if (!reduced.empty()) {  // only other axes are, and each lane keeps its own total
    text += fmt::format("{}{}total = combine(total, {});\n      store<{}>({}, total);\n", vectors, totals,
                        value, result.strides[last], target);
  } else {  // none is: this only assigns
    text += fmt::format("{}store<{}>({}, {});\n", vectors, result.strides[last], target, value);
  }
  text += "    }\n  }\n";
}

}  // namespace xtape::exporting
