// Optimizer: groups, learning rates and saved state, around one update rule.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <xtape/module.hpp>
#include <xtape/sparse.hpp>

namespace xtape {

/// What a group of parameters does differently from the first group.
struct GroupOptions {
  std::optional<double> lr = {};
  std::optional<double> weight_decay = {};
};

/// All that an update rule needs for one parameter.
struct ParameterUpdate {
  Tensor& parameter;
  const Tensor& gradient;
  std::span<Tensor> moments;  // in the order of their names. The rule may give them any shape.
  int64_t step;               // of this parameter, from 1
  double lr;
  double weight_decay;
  bool is_sparse = false;     // the tensors are just the rows that a sparse gradient has; see `updates_rows`
  double gradient_scale = 1;  // what the gradient has yet to be multiplied by; see `scales_gradients`
};

class Optimizer {
 public:
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  /// Updates each parameter that has a gradient, and uses that gradient up.
  void step();
  /// `clip_grad_norm` and then `step`, in fewer passes over the gradients. Returns the norm that they had. If
  /// that is NaN or infinite, nothing changes.
  double clipped_step(double max_norm);
  /// Discards the gradients.
  void zero_grad();

  /// The constructor's parameters are group 0. No tensor may be in two groups.
  void add_group(const std::vector<Tensor>& parameters, const GroupOptions& options = {});
  /// Those of every group.
  std::vector<Tensor> parameters() const;

  double lr(size_t group = 0) const;
  /// Sets the rate of group 0. The others keep their ratio to it, so one schedule drives them all.
  void set_lr(double lr);
  /// Sets the rate of one group alone.
  void set_lr(double lr, size_t group);

  /// A snapshot of the rates, step counts and moments.
  State state() const;
  /// Takes the state of an optimizer of the same kind over parameters of the same shapes, or changes nothing.
  void load_state(const State& given);

 protected:
  using Update = ParameterUpdate;

  /// `moments` names the tensors that the rule keeps for each parameter.
  Optimizer(const std::vector<Tensor>& parameters, double lr, double weight_decay = 0,
            std::vector<std::string> moments = {});

  /// Changes the parameter and its moments. Nothing done here is recorded.
  virtual void update(const Update& u) = 0;
  /// What the moment at this place starts as: by default zeros, shaped like the parameter.
  virtual Tensor initial_moment(const Tensor& parameter, size_t /*place*/) const {
    return zeros(parameter.shape(), parameter.dtype());
  }
  /// Whether a sparse gradient updates just its rows: `update` then gets those of the parameter and of the
  /// moments, as if they were all. By default it gets the whole gradient, with zeros in the other rows.
  virtual bool updates_rows(const Tensor& /*parameter*/) const { return false; }
  /// Whether `update` applies `gradient_scale` itself. By default it gets a gradient that is scaled already.
  virtual bool scales_gradients() const { return false; }
  /// If `update` may run for this parameter beside others, on any thread: about how many nanoseconds it
  /// takes. By default 0, which has it run alone, on the thread that called `step`.
  virtual double side_by_side_nanoseconds(const Tensor& /*parameter*/) const { return 0; }

 private:
  struct Group {
    double lr, ratio, weight_decay;  // ratio: of lr to group 0's
  };
  struct Slot {
    Tensor parameter;
    size_t group;
    DType dtype;  // of the parameter, when its moments were last used
    int64_t steps = 0;
    std::vector<Tensor> moments = {};  // made at the first step, so a frozen parameter has none
  };

  pool::Vector<SparseGradient> gradients() const;
  void step_with(pool::Vector<SparseGradient> gradients, double scale);
  void update_slot(Slot& slot, const SparseGradient& gradient, double scale);
  void prepare_moments(Slot& slot) const;
  void update_rows(const Update& whole, const Tensor& rows);

  std::vector<std::string> moment_names_;
  std::vector<Group> groups_;
  std::vector<Slot> slots_;
};

/// Scales the gradients so that their joint L2 norm is at most `max_norm`, and returns the norm that they
/// had. If that is NaN or infinite they are left as they are.
double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm);

}  // namespace xtape
