// Calling a module: its context, its cache, and its name for errors.
#include <algorithm>

#include <xtape/check.hpp>
#include <xtape/detail/tracing.hpp>
#include <xtape/module.hpp>
#include <xtape/ops.hpp>

namespace xtape {
namespace {

const Context no_context;
thread_local const Context* running_context = &no_context;

class ContextScope {
 public:
  explicit ContextScope(const Context& context) : outer_(std::exchange(running_context, &context)) {}
  ~ContextScope() { running_context = outer_; }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  const Context* outer_;
};

std::string path_between(const void* outer, const void* inner) {
  for (const auto& [name, module] : Members::of(*static_cast<const Module*>(outer)).modules) {
    if (module == inner) return name;
  }
  return "";
}

}  // namespace

Scope Module::scope() const { return {this, path_between}; }

Tensor Module::forward(const Tensor& /*x*/) const {
  fail(ErrorCode::state, "module",
       "it is called with one tensor, but does not override forward(const Tensor&) const; override that, or "
       "give fit an .objective that makes the module's own call");
}

Tensor Module::operator()(const Tensor& x) const {
  if (replacement_) return (*replacement_)(x);
  const Scope running = scope();
  require_whole();
  return forward(x);
}

Tensor Module::operator()(const Tensor& x, const Context& context) const {
  Cache* cache = context.cache;
  const bool opens_cache = cache && cache != running_context->cache;
  const ContextScope scope(context);
  if (!opens_cache) return (*this)(x);

  require(x.rank() >= 2, "cache", "expected an input [B, T, ...], got {}", x.shape());
  require(!context.lengths.defined(), "cache",
          "a call with a cache takes no lengths; to hide padding from attention, give .visible");
  if (cache->model_ && cache->model_ != this) {
    fail(ErrorCode::state, "cache",
         "it holds another module's past; give it to one module that calls all the layers, or each its own");
  }
  cache->staged_.clear();
  Tensor y = (*this)(x);
  cache->kept_ = std::exchange(cache->staged_, {});
  cache->model_ = this;
  cache->batch_ = x.shape()[0];
  cache->position_ += x.shape()[1];
  return y;
}

const Context& call_context() { return *running_context; }

Tensor lengths_for(const Tensor& x) {
  const Tensor& lengths = running_context->lengths;
  if (!lengths.defined() || x.rank() < 3) return {};
  const int64_t batch = x.shape()[0], longest = x.shape()[1];
  require(lengths.dtype() == DType::int64 && lengths.shape() == Shape{batch}, "lengths",
          "expected int64 [{}] for the input {}, got {} {}", batch, x.shape(), lengths.dtype(),
          lengths.shape());
  if (trace::follows(lengths)) return lengths;
  for (const int64_t length : std::span(lengths.data<int64_t>(), batch)) {
    require(length >= 0 && length <= longest, "lengths", "expected 0 to {} for the input {}, got {}", longest,
            x.shape(), length);
  }
  return lengths;
}

Tensor zero_padding(const Tensor& x) {
  const Tensor lengths = lengths_for(x);
  if (!lengths.defined()) return x;
  Tensor real = less(arange(x.shape()[1], DType::int64), unsqueeze(lengths, 1));
  while (real.rank() < x.rank()) real = unsqueeze(real, -1);
  return where(real, x, 0);
}

}  // namespace xtape
