#include <cstring>
#include <map>
#include <mutex>

#include <xtape/detail/internals.hpp>
#include <xtape/detail/trace.hpp>
#include <xtape/tape.hpp>

// A tensor that depends on an input is marked with the trace's serial number. Each primitive takes the marks
// off while it computes, so whatever else asks for a marked tensor's elements is something that the trace
// cannot follow.
namespace xtape::trace {
namespace {

// One trace runs at a time, so that any thread can tell a live mark from one that a module has kept.
std::mutex one_at_a_time;
uint64_t last_serial = 0;

constexpr const char* any_reader = "data, compute or assign";
constexpr const char* reads_numbers =
    "it reads a tensor's numbers itself, and an export can hold only operations that it knows";

/// Takes the marks off some tensors for a scope.
class Unmarked {
 public:
  explicit Unmarked(const std::vector<Tensor>& tensors) {
    std::ranges::copy_if(tensors, std::back_inserter(marked_), follows);
    for (const Tensor& x : marked_) Internals::trace_of(x) = 0;
  }
  ~Unmarked() {
    for (const Tensor& x : marked_) Internals::trace_of(x) = running_serial;
  }

 private:
  std::vector<Tensor> marked_;
};

}  // namespace

class Trace {
 public:
  explicit Trace(const Options& options) : options(options) {
    running_serial = ++last_serial;
    running = this;
  }
  ~Trace() {
    running = nullptr;
    running_serial = 0;
  }

  Tensor add_input(const Tensor& x) { return add(Node(Primitive::input), x, true); }

  Tensor add(Node node, const Tensor& result, bool depends_on_input) {
    Tensor out = Internals::view(result, 0, result.shape());
    const int id = static_cast<int>(nodes.size());
    node.shape = out.shape();
    node.dtype = out.dtype();
    if (depends_on_input) {
      Internals::trace_of(out) = running_serial;
      Internals::trace_node_of(out) = id;
    } else {
      const Paused paused;
      node.value = out.clone();  // since the caller may change it in place
      constants[out.identity()] = {out, id};
    }
    nodes.push_back(std::move(node));
    return out;
  }

  int node_of(const Tensor& x, const std::string& place) {
    if (follows(x)) {
      const int id = Internals::trace_node_of(x);
      if (nodes[id].dtype != x.dtype()) refuse("convert", "it changes a tensor in place; use to()");
      return id;
    }
    const auto known = constants.find(x.identity());
    if (known != constants.end() && same_bits(x, nodes[known->second.second].value))
      return known->second.second;
    const int id = static_cast<int>(nodes.size());
    add(Node(Primitive::constant, place), x, false);
    constants[x.identity()] = {x, id};
    return id;
  }

  /// Operations run as usual for a scope.
  struct Paused {
    Trace* const trace = std::exchange(running, nullptr);
    ~Paused() { running = trace; }
  };

  const Options options;
  std::vector<Node> nodes;
  std::map<const void*, std::pair<Tensor, int>> constants;  // by identity, which the handle keeps unique
  std::vector<Tensor*> carried;
  std::string first_reader;  // the place of the first read of a marked tensor
};

Result run(const std::function<Tensor(const std::vector<Tensor>&)>& call, const std::vector<Tensor>& inputs,
           const Options& options) {
  if (tracing()) refuse("export", "it is called during an export");
  const std::lock_guard lock(one_at_a_time);
  const NoGrad apart_from_callers_tape;
  Trace trace(options);
  std::vector<Tensor> marked = inputs;
  for (Tensor& input : marked) input = trace.add_input(input);
  const Tensor y = call(marked);
  require(trace.first_reader.empty(), trace.first_reader, "cannot be exported: {}", reads_numbers);
  std::vector<int> outputs = {trace.node_of(y, "output")};
  for (const Tensor* state : trace.carried) {
    if (state->defined()) outputs.push_back(trace.node_of(*state, "cache"));
  }
  return {std::move(trace.nodes), outputs};
}

void carry(Tensor& state) {
  if (state.defined()) state = running->add_input(state);
  running->carried.push_back(&state);
}

const Options& options() { return running->options; }

bool follows(const Tensor& x) {
  return x.defined() && Internals::trace_of(x) != 0 && Internals::trace_of(x) == running_serial;
}

Tensor add_node(Primitive primitive, const std::vector<Tensor>& inputs, Attributes attributes,
                const std::function<Tensor()>& compute) {
  Node node(primitive, Scope::locate(name_of(primitive)));
  node.attributes = std::move(attributes);
  for (const Tensor& input : inputs) node.inputs.push_back(running->node_of(input, node.place));
  const bool depends_on_input = std::ranges::any_of(inputs, follows);
  Tensor result;
  {
    const Unmarked unmarked(inputs);
    const Trace::Paused paused;
    result = detach(compute());
  }
  return running->add(std::move(node), result, depends_on_input);
}

bool same_bits(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined() || a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  return a.is(b) || a.size() == 0 || std::memcmp(a.bytes().data(), b.bytes().data(), a.bytes().size()) == 0;
}

void refuse(std::string_view operation, std::string_view reason) {
  fail(ErrorCode::constraint, operation, "cannot be exported: {}", reason);
}

// The error waits, since an operation says its name only afterwards, to `record`.
void note_read(const Tensor& x) {
  if (!follows(x)) return;
  if (!tracing()) refuse("an operation on several threads", reads_numbers);
  if (running->first_reader.empty()) running->first_reader = Scope::locate(any_reader);
}

void note_record(const char* operation, const Tensor& out) {
  if (running->first_reader.empty() || follows(out)) return;
  if (running->first_reader == Scope::locate(any_reader)) refuse(operation, reads_numbers);
}

}  // namespace xtape::trace
