#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include <xtape/arrays.hpp>
#include <xtape/einsum.hpp>

#include "ops/common.hpp"

// An axis is known by its label, a character. A list of axes is then a string.
namespace xtape {
namespace {

using Labels = std::string;

/// The labels of the axes that a "..." stands for. As in broadcasting, they are matched from the right.
constexpr std::string_view unnamed_labels = "01234567";
static_assert(unnamed_labels.size() == Shape::max_rank);

bool has_label(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

/// Those of `labels` that are in `others`, or with `present` false those that are not.
Labels filtered(Labels labels, std::string_view others, bool present = true) {
  std::erase_if(labels, [&](char label) { return has_label(others, label) != present; });
  return labels;
}

struct Term {
  Tensor tensor;
  Labels labels;

  /// The axes in the given order, which may name others too.
  Tensor ordered(const Labels& order) const {
    Axes axes;
    for (const char label : filtered(order, labels)) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return std::is_sorted(axes.begin(), axes.end()) ? tensor : permute(tensor, axes);
  }

  void sum_all_but(const Labels& needed) {
    Axes axes;
    for (const char label : filtered(labels, needed, false))
      axes.push_back(static_cast<int64_t>(labels.find(label)));
    if (!axes.empty()) *this = {sum(tensor, axes), filtered(labels, needed)};
  }
};

class Contraction {
 public:
  Contraction(std::string_view equation, const std::vector<Tensor>& operands)
      : equation_(equation), operands_(operands) {
    extents_.fill(1);
    std::string text(equation);
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::string_view inputs = std::string_view(text).substr(0, arrow);
    const size_t named = std::ranges::count(inputs, ',') + 1;
    if (named != operands.size())
      refuse(fmt::format("the equation is for {} operand{}", named, named > 1 ? "s" : ""));

    Labels seen;
    for (const Tensor& operand : operands) {
      require_same_dtype("einsum", operands[0], operand);
      const std::string_view written = inputs.substr(0, inputs.find(','));
      inputs.remove_prefix(std::min(written.size() + 1, inputs.size()));
      const Labels labels = expanded(written, operand.rank() + 3 - static_cast<int64_t>(written.size()));
      if (std::ssize(labels) != operand.rank())
        refuse(fmt::format("\"{}\" does not match the axes of {}", written, operand.shape()));
      add_term({operand, labels});
      seen += labels;
    }
    for (Term& term : terms_) drop_axes_of_one(term);
    read_output(seen, arrow == Labels::npos ? std::nullopt : std::optional(text.substr(arrow + 2)));
  }

  Tensor result() {
    for (size_t i = 0; i < terms_.size(); ++i) terms_[i].sum_all_but(needed_beside(i, i));
    while (terms_.size() > 1) {
      const auto [i, j] = best_pair();
      terms_[i] = contracted(terms_[i], terms_[j], needed_beside(i, j));
      terms_.erase(terms_.begin() + static_cast<int64_t>(j));
    }
    return reshape(terms_[0].ordered(output_), shape_of(output_, output_));
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    std::string shapes;
    for (const Tensor& operand : operands_)
      shapes += (shapes.empty() ? "" : ", ") + to_string(operand.shape());
    fail(ErrorCode::constraint, "einsum", "\"{}\" on {}: {}", equation_, shapes.empty() ? "nothing" : shapes,
         problem);
  }

  int64_t& extent(char label) { return extents_[static_cast<unsigned char>(label)]; }

  /// The extents of `labels`, but 1 for those that are not `present`.
  Shape shape_of(const Labels& labels, const Labels& present) {
    Shape shape;
    for (const char label : labels) shape.push_back(has_label(present, label) ? extent(label) : 1);
    return shape;
  }
  double size_of(const Labels& labels) {
    return std::accumulate(labels.begin(), labels.end(), 1.0,
                           [&](double size, char c) { return size * extent(c); });
  }

  /// Checks one operand's letters, and replaces its "...", if any, with so many labels.
  Labels expanded(std::string_view written, int64_t unnamed) const {
    Labels labels(written);
    const size_t dots = labels.find("...");
    if (dots != Labels::npos) labels.erase(dots, 3);
    if (!std::ranges::all_of(labels, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }))
      refuse(fmt::format("expected letters and at most one \"...\", got \"{}\"", written));
    if (dots != Labels::npos && unnamed > 0)
      labels.insert(dots, unnamed_labels.substr(Shape::max_rank - unnamed));
    return labels;
  }

  /// Takes the diagonals, and learns the extents.
  void add_term(Term term) {
    for (int axis = 0; axis < term.tensor.rank();) {
      const char label = term.labels[axis];
      const int64_t given = term.tensor.shape()[axis];
      const size_t again = term.labels.find(label, axis + 1);
      const int64_t other = again != Labels::npos ? term.tensor.shape()[again] : extent(label);
      if (given != other && (again != Labels::npos || (given != 1 && other != 1))) {
        const std::string name = has_label(unnamed_labels, label) ? "an axis of \"...\"" : std::string{label};
        refuse(fmt::format("{} is both {} and {} long", name, other, given));
      }
      if (again != Labels::npos) {
        term.tensor = diagonal(term.tensor, 0, axis, static_cast<int64_t>(again));
        term.labels.erase(again, 1).erase(axis, 1) += label;
      } else {
        if (given != 1) extent(label) = given;
        ++axis;
      }
    }
    terms_.push_back(std::move(term));
  }

  /// So that each label left has one extent everywhere. A trace keeps those that are not broadcast, to take
  /// the same steps for a batch of one.
  void drop_axes_of_one(Term& term) {
    for (int axis = term.tensor.rank() - 1; axis >= 0; --axis) {
      if (term.tensor.shape()[axis] != 1 || (tracing() && extent(term.labels[axis]) == 1)) continue;
      term.tensor = squeeze(term.tensor, axis);
      term.labels.erase(axis, 1);
    }
  }

  void read_output(const Labels& seen, const std::optional<std::string>& written) {
    const Labels unnamed = filtered(Labels(unnamed_labels), seen);
    if (written) {
      output_ = expanded(*written, std::ssize(unnamed));
    } else {
      output_ = filtered(seen, unnamed, false);
      std::erase_if(output_, [&](char label) { return std::ranges::count(seen, label) > 1; });
      std::ranges::sort(output_);
      output_.insert(0, unnamed);
    }
    for (const char label : output_) {
      if (!has_label(seen, label)) refuse(fmt::format("the output's {} is in no operand", label));
      if (std::ranges::count(output_, label) > 1) refuse(fmt::format("the output has {} twice", label));
    }
    if (output_.size() > Shape::max_rank)
      refuse(fmt::format("the output has more than {} axes", Shape::max_rank));
  }

  /// The labels that the output or some term other than these two has.
  Labels needed_beside(size_t i, size_t j) const {
    Labels needed = output_;
    for (size_t k = 0; k < terms_.size(); ++k) needed += k == i || k == j ? "" : terms_[k].labels;
    return needed;
  }

  /// The two terms whose product is smallest beside them, so that "ij,jk,k" never multiplies two matrices.
  std::pair<size_t, size_t> best_pair() {
    std::pair<size_t, size_t> best = {0, 1};
    double least = HUGE_VAL;
    for (size_t j = 1; terms_.size() > 2 && !tracing() && j < terms_.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const Labels &a = terms_[i].labels, &b = terms_[j].labels;
        const double growth =
            size_of(filtered(a + filtered(b, a, false), needed_beside(i, j))) - size_of(a) - size_of(b);
        if (growth < least) least = growth, best = {i, j};
      }
    }
    return best;
  }

  /// A term as matrices [batch, rows, columns], and whether they are stored transposed, which saves a copy.
  std::pair<Tensor, bool> as_matrices(const Term& term, const Labels& batch, Labels rows, Labels columns) {
    const bool transposed = term.labels == batch + columns + rows && !rows.empty() && !columns.empty();
    if (transposed) std::swap(rows, columns);
    const auto count = [&](const Labels& labels) { return shape_of(labels, labels).elements(); };
    const Shape shape =
        batch.empty() ? Shape{count(rows), count(columns)} : Shape{count(batch), count(rows), count(columns)};
    return {reshape(term.ordered(batch + rows + columns), shape), transposed};
  }

  Term contracted(const Term& a, const Term& b, const Labels& needed) {
    const Labels shared = filtered(a.labels, b.labels), batch = filtered(shared, needed),
                 summed = filtered(shared, needed, false), rows = filtered(a.labels, shared, false),
                 columns = filtered(b.labels, shared, false);
    if (summed.empty() || (rows.empty() && columns.empty()) || a.tensor.dtype() == DType::int64) {
      // No matrix product: element by element, in the order of the term with more axes.
      const Labels all = rows.size() >= columns.size() ? a.labels + columns : b.labels + rows;
      Term out{
          reshape(a.ordered(all), shape_of(all, a.labels)) * reshape(b.ordered(all), shape_of(all, b.labels)),
          all};
      out.sum_all_but(needed);
      return out;
    }
    const Labels labels = batch + rows + columns, swapped = batch + columns + rows;
    if (labels != swapped && swapped == filtered(output_, swapped)) return contracted(b, a, needed);
    const auto [left, transpose_left] = as_matrices(a, batch, rows, summed);
    const auto [right, transpose_right] = as_matrices(b, batch, summed, columns);
    return {
        reshape(product("einsum", left, transpose_left, right, transpose_right), shape_of(labels, labels)),
        labels};
  }

  std::string_view equation_;
  const std::vector<Tensor>& operands_;
  std::array<int64_t, 128> extents_;  // by label
  std::vector<Term> terms_;
  Labels output_;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return Contraction(equation, operands).result();
}

}  // namespace xtape
