// Whatever happens between the forward and the backward pass, the gradient is right or the call is E_STATE.
#include <memory>
#include <thread>

#include "cases.hpp"

namespace xtape::testing {
namespace {

TEST_CASE("a gradient that the tape did not record cannot be differentiated") {
  const Tensor x = leaf(3), w = leaf(2);
  const auto slope = [&](Tape& tape) { return tape.gradient(w * x * x, {x})[0]; };  // 2wx = 12

  SECTION("as a penalty or a second derivative on a plain tape") {
    Tape tape;
    const Tensor g = slope(tape);
    CHECK_FAILS(tape.gradient(g, {x}), "E_STATE", "higher_order", "detach");
    CHECK_FAILS(tape.backward(w + g * g), "E_STATE", "higher_order", "detach");
    CHECK_FALSE(w.grad().defined());
  }
  SECTION("from an inner tape") {
    for (bool higher_order : {false, true}) {
      Tape outer({.higher_order = higher_order});
      Tensor g, penalty;
      {
        Tape inner({.higher_order = higher_order});
        g = slope(inner);
        penalty = g * g;
      }
      CHECK(outer.gradient(w * detach(g), {w})[0].item() == 12);
      CHECK_FAILS(outer.gradient(w + g, {w}), "E_STATE", "higher_order", "detach");
      CHECK_FAILS(outer.backward(w + penalty), "E_STATE", "higher_order", "detach");
    }
  }
  SECTION("but the advice works") {
    {
      Tape tape({.higher_order = true});
      const Tensor g = slope(tape);
      CHECK(tape.gradient(w + g * g, {w})[0].item() == 1 + 2 * 12 * 6);
    }
    Tape tape;
    tape.backward(w * detach(slope(tape)));
    CHECK(w.grad().item() == 12);
  }
}

TEST_CASE("a plain tape's gradients serve for logs and for updates by hand") {
  const Tensor w = leaf(8);
  Tensor g;
  {
    Tape tape;
    for (int step = 0; step < 2; ++step) {
      g = tape.gradient(w * w, {w})[0];
      g.assign(clamp(g, -8, 8));
      w.assign(w - 0.25 * g);
    }
    CHECK(w.item() == 4);

    Tensor moving = w;
    for (int step = 0; step < 2; ++step) moving = moving - 0.25 * tape.gradient(moving * moving, {moving})[0];
    CHECK(moving.item() == 1);

    const Tensor loss = w * w;
    CHECK(abs(tape.gradient(loss, {w})[0]).item() == 8);
    tape.backward(loss);
    CHECK(w.grad().item() == 8);
  }
  Tape later;
  CHECK(later.gradient(w * g, {w})[0].item() == 8);
}

TEST_CASE("+= refuses to part a handle from a leaf that it seems to update") {
  Tensor w = leaf(2);
  CHECK_FAILS(w *= 0.5, "E_STATE: *=", "assign");
  CHECK_FAILS(w /= 2, "E_STATE: /=", "assign");
  {
    Tape tape;
    Tensor h = w;
    h += w * w;
    h *= 3;
    const Tensor g = tape.gradient(h, {w})[0];
    CHECK(g.item() == 15);
    CHECK_FAILS(w -= 0.1 * g, "E_STATE: -=", "assign");
    tape.backward(h);
    CHECK_FAILS(w -= 0.1 * w.grad(), "E_STATE: -=", "assign");
  }
  CHECK(w.requires_grad());
  CHECK(w.item() == 2);

  w.mark_as_parameter();
  Tape tape;
  CHECK_FAILS(w += 1, "E_STATE: +=", "parameter", "assign");
  w.requires_grad(false);
  CHECK_FAILS(w += 1, "E_STATE: +=", "parameter", "assign");
}

TEST_CASE("a result that was changed in place passes no gradient") {
  const std::function<void(const Tensor&)> changes[] = {
      [](auto& h) { h.assign(ones({}, f64)); }, [](auto& h) { reshape(h, {1}).assign(ones({}, f64)); },
      [](auto& h) { detach(h).assign(ones({}, f64)); },
      [](const Tensor& h) { *h.mutable_data<double>() = 1; }, [](auto& h) { h.convert(f32); }};
  for (const auto& change : changes) {
    for (bool higher_order : {false, true}) {
      const Tensor x = leaf(2);
      Tape tape({.higher_order = higher_order});
      const Tensor h = x * 3, before = h + 1;
      change(h);
      CHECK(tape.gradient(before, {x})[0].item() == 3);
      CHECK_FAILS(tape.gradient(h, {x}), "E_STATE: multiply", "changed in place");
      CHECK_FAILS(tape.backward(h * h), "E_STATE: multiply", "changed in place");
      CHECK_FALSE(x.grad().defined());
    }
  }
}

TEST_CASE("a leaf or its gradient may not change dtype while a tape holds it") {
  const Tensor x = ones({300}).requires_grad(true);
  if (GENERATE(false, true)) x.set_grad(ones({300}));
  const bool had_gradient = x.grad().defined();
  Tape tape;
  const Tensor y = sum(x + 1);
  SECTION("before backward") {
    x.convert(f64);
    CHECK_FAILS(tape.gradient(y, {x}), "E_STATE", "convert");
    CHECK_FAILS(tape.backward(y), "E_STATE", "convert");
    CHECK(x.grad().defined() == had_gradient);
  }
  SECTION("for one use") {
    x.convert(f64);
    const Tensor z = sum(x + 1).to(f32);
    x.convert(f32);
    CHECK_FAILS(tape.backward(y + z), "E_STATE", "convert");
  }
  SECTION("the gradient alone") {
    x.set_grad(ones({300}));
    x.grad().convert(f64);
    CHECK_FAILS(tape.backward(y), "E_STATE", "convert");
  }
}

TEST_CASE("requires_grad may change after the forward pass") {
  const Tensor w = leaf(2), frozen = leaf(3), late = full({}, 5, f64);
  Tape tape;
  const Tensor h = (w * frozen).requires_grad(true), y = h * late;
  frozen.requires_grad(false);
  late.requires_grad(true);
  CHECK_FAILS(tape.gradient(y, {late}), "E_STATE", "before it is used");
  CHECK(tape.gradient(y, {leaf(1)})[0].item() == 0);  // new, and so truly unreached
  tape.backward(y);
  CHECK(h.grad().item() == 5);
  CHECK(w.grad().item() == 15);
  CHECK_FALSE(frozen.grad().defined());
}

TEST_CASE("tapes on several threads add into one leaf", "[threads]") {
  constexpr int rounds = 20'000;
  const Tensor w = leaf(0);
  const auto add = [&] {
    for (int i = 0; i < rounds; ++i) {
      Tape tape;
      tape.backward(w + 1);
      static_cast<void>(w.grad().item());  // a reader, too
    }
  };
  std::thread other(add);
  add();
  other.join();
  CHECK(w.grad().item() == 2 * rounds);
}

TEST_CASE("a tape or a pause may end on another thread", "[threads]") {
  const Tensor x = leaf(3);
  Tape outer;
  auto tape = std::make_unique<Tape>();
  const Tensor y = x * x;
  auto pause = std::make_unique<NoGrad>();
  std::thread([&] { pause.reset(); }).join();
  CHECK(Tape::current() == tape.get());
  std::thread([&] {
    tape->backward(y);
    tape.reset();
  }).join();
  CHECK(x.grad().item() == 6);
  CHECK(Tape::current() == &outer);

  // And it may outlive the thread that it recorded on.
  Tensor z;
  std::thread([&] {
    tape = std::make_unique<Tape>();
    z = 10 * x;
  }).join();
  tape->backward(z);
  tape.reset();
  outer.backward(100 * x);
  CHECK(x.grad().item() == 116);
}

TEST_CASE("gradcheck says when a function works only in float32") {
  const Tensor x = floats({0.3, 1.7}, {2}), captured = ones({2});
  const auto reads_floats = [](const Tensor& v) { return v * v.data<float>()[0]; };
  CHECK_FAILS(gradcheck(reads_floats, {x}), "E_CONSTRAINT: gradcheck", "only in float32",
              "runs the function in float64");
  CHECK_FAILS(gradcheck([&](const Tensor& v) { return v * captured; }, {x}), "only in float32", "captures");
  CHECK(x.dtype() == f32);

  for (DType result : {f32, f64}) {
    const GradcheckResult rounded =
        gradcheck([&](const Tensor& v) { return sin(v.to(f32)).to(result); }, {x});
    CHECK_FALSE(rounded.ok);
    CHECK(rounded.message.find("rounds to float32") != std::string::npos);
  }
  CHECK(gradcheck([](Tensor h) { return h += sin(h); }, {x}));
}

}  // namespace
}  // namespace xtape::testing
