// Values against xtensor, formulas and worked examples.
#include <rapidcheck.h>

#include <cmath>
#include <xtape/xtensor.hpp>

#include "cases.hpp"

namespace xtape::testing {
namespace {

/// An element by its index, where an axis of extent 1 repeats.
double element(const std::vector<double>& all, const Shape& shape, const Shape& index) {
  int64_t flat = 0;
  for (int axis = -shape.size(); axis < 0; ++axis) flat = flat * shape[axis] + index[axis] % shape[axis];
  return all[flat];
}

void each_index(const Shape& shape, const std::function<void(const Shape&, int64_t)>& body) {
  for (int64_t flat = 0; flat < shape.elements(); ++flat) {
    Shape index = shape;
    for (int64_t axis = shape.size() - 1, rest = flat; axis >= 0; rest /= shape[axis--])
      index[axis] = rest % shape[axis];
    body(index, flat);
  }
}

TEST_CASE("broadcasts, permutes and reductions agree with indexing element by element") {
  on_every_instruction_set([] {
    REQUIRE(rc::check([](uint64_t seed) {
      Sizes sizes(seed);
      Shape full;
      for (int64_t rank = sizes.between(1, 5); rank > 0; --rank)
        full.push_back(sizes.between(1, full.elements() < 20 ? 21 : 3));
      const DType dtype = static_cast<DType>(sizes.between(0, 2));
      const Tensor a = randint(-9, 9, full).to(dtype), b = randint(-9, 9, sizes.narrowed(full)).to(dtype);
      const std::vector<double> as = values(a), bs = values(b), difference = values(b - a);
      each_index(full, [&](const Shape& i, int64_t flat) {
        RC_ASSERT(difference[flat] == element(bs, b.shape(), i) - as[flat]);
      });

      const Tensor shuffled = randperm(full.size());
      const Axes order(shuffled.data<int64_t>(), shuffled.data<int64_t>() + full.size());
      const Tensor permuted = permute(a, order);
      const std::vector<double> moved = values(permuted);
      each_index(permuted.shape(), [&](const Shape& i, int64_t flat) {
        Shape source = i;
        for (int axis = 0; axis < i.size(); ++axis) source[order[axis]] = i[axis];
        RC_ASSERT(moved[flat] == element(as, full, source));
      });

      const Axes axes(order.begin(), order.begin() + sizes.between(1, full.size()));
      const Tensor total = sum(a, axes, true);
      const std::vector<double> places = values(arange(static_cast<double>(total.size())));
      std::vector<double> sums(total.size()), tops(total.size(), -99);
      each_index(full, [&](const Shape& i, int64_t flat) {
        const auto place = static_cast<size_t>(element(places, total.shape(), i));
        sums[place] += as[flat];
        tops[place] = std::max(tops[place], as[flat]);
      });
      RC_ASSERT(values(total) == sums);
      RC_ASSERT(values(amax(a, axes)) == tops);
      RC_ASSERT(values(-amin(-a, axes)) == tops);
    }));
  });
}

TEST_CASE("large broadcasts, transposes and reductions agree with xtensor") {
  manual_seed(0);
  const Tensor a = randn({3, 301, 131}, f64), b = randn({301, 1}, f64), tall = randn({9001, 2}, f64);
  CHECK(near(a * b, Tensor(a.array<double>() * b.array<double>()), 0));
  CHECK(near(permute(a, {2, 1, 0}), Tensor(xt::transpose(a.array<double>())), 0));
  CHECK(near(sum(a, 1), Tensor(xt::sum(a.array<double>(), {1})), 1e-12));
  CHECK(near(sum(transpose(tall), 1), Tensor(xt::sum(tall.array<double>(), {0})), 1e-11));
}

TEST_CASE("selections pick the right elements") {
  const Tensor x = reshape(arange(12), {3, 4});
  CHECK(values(slice(x, 1, -3, 99)) == std::vector<double>{1, 2, 3, 5, 6, 7, 9, 10, 11});
  CHECK(values(slice(x, 1, 2, 3)) == std::vector<double>{2, 6, 10});
  CHECK(slice(x, 0, 2, 1).shape() == Shape{0, 4});
  CHECK(values(chunk(x, 2).at(1)) == std::vector<double>{8, 9, 10, 11});
  CHECK(values(index_select(x, -1, Tensor({3, 0}, {2}))) == std::vector<double>{3, 0, 7, 4, 11, 8});
  CHECK(values(gather(x, 0, Tensor({2, 0}, {1, 2}))) == std::vector<double>{8, 1});
  CHECK(values(gather(x, 1, Tensor({3, 0, 1}, {3, 1}))) == std::vector<double>{3, 4, 9});
  CHECK(values(stack({arange(2), arange(5, 7)}, 1)) == std::vector<double>{0, 5, 1, 6});
  CHECK(values(concat({ones({2, 1}), zeros({2, 2})}, -1)) == std::vector<double>{1, 0, 0, 1, 0, 0});
  CHECK(values(argmax(floats({1, 5, 5, 7, NAN, 9}, {2, 3}), 1)) == std::vector<double>{1, 1});
  CHECK(values(argmax(floats({1, 5, 5, 7, 2, 9}, {2, 3}), 0)) == std::vector<double>{1, 0, 1});
  CHECK(argmax(x).item() == 11);
}

TEST_CASE("many picked rows agree with a product by one-hot rows") {
  manual_seed(3);
  for (int64_t width : {1, 19}) {
    const Tensor ids = randint(0, 30, {3000}), one_hot = equal(unsqueeze(ids, 1), arange(30, i64)).to(f64);
    const std::vector<Tensor> table = {randn({3, 30, width})};
    check_all_near(value_and_gradients([&](auto& v) { return index_select(v[0], 1, ids); }, table, f64),
                   value_and_gradients([&](auto& v) { return matmul(one_hot, v[0]); }, table, f64), 1e-12);
  }
  for (int64_t outside : {INT64_MIN, int64_t{-1}, int64_t{30}, INT64_MAX}) {
    const Tensor ids({int64_t{29}, outside}, {2});
    CHECK_FAILS(embedding(ids, ones({30, 2})), std::to_string(outside));
    CHECK_FAILS(gather(ones({30}), 0, ids), "gather", std::to_string(outside));
    CHECK_FAILS(gather(ones({30, 2}), 0, unsqueeze(ids, 0)), "gather", std::to_string(outside));
  }
  CHECK_FAILS(gather(ones({0}), 0, zeros({1}, i64)), "outside the range");
}

TEST_CASE("statistics, comparisons and losses follow their formulas") {
  const Tensor x = floats({1, 2, 4, 9}, {4}), y = floats({1.5, 2, 1, 10}, {4});
  CHECK(var(x).item() == Approx(38.0 / 3));
  CHECK(var(x, 0, false, 0).item() == Approx(9.5));
  CHECK(logsumexp(floats({1000, 1000}, {2})).item() == Approx(1000 + std::log(2)));
  CHECK(logsumexp(full({2}, -HUGE_VAL)).item() == -HUGE_VAL);
  CHECK(values(less(x, y) + 2 * equal(x, y) + 4 * greater(x, y)) == std::vector<double>{1, 2, 4, 1});
  CHECK(near(pow(x, y), {1, 4, 4, std::pow(9, 10)}));
  CHECK(mse_loss(x, y).item() == Approx(10.25 / 4));
  CHECK(l1_loss(x, y).item() == Approx(4.5 / 4));
  CHECK(huber_loss(x, y).item() == Approx((0.125 + 2.5 + 0.5) / 4));
  CHECK(binary_cross_entropy_with_logits(floats({0, 100, 100}, {3}), floats({1, 1, 0}, {3})).item() ==
        Approx((std::log(2) + 100) / 3));
  CHECK(near(rms_norm(floats({3, 4}, {2})), {3 / std::sqrt(12.5), 4 / std::sqrt(12.5)}));

  const Tensor two = full({4}, 2);
  CHECK(near(batch_norm(x, two, y, two, 7 * two, 2), {1, 2, 2, 13.5}));
  CHECK_FAILS(batch_norm(x, two, y, ones({3}), two), "batch_norm", "[3]");

  const Tensor logits = log(floats({0.2, 0.8, 0.6, 0.4, 0.5, 0.5}, {3, 2})), target({1, 0, -100}, {3});
  const double a = -std::log(0.8), b = -std::log(0.6),
               smooth = (-std::log(0.2) + 3 * a + b - 3 * std::log(0.4)) / 2;
  CHECK(cross_entropy(logits, target).item() == Approx((a + b) / 2));
  CHECK(cross_entropy(logits, target, {.weight = floats({1, 3}, {2}), .label_smoothing = 0.1}).item() ==
        Approx((0.9 * (3 * a + b) + 0.1 * smooth) / 4));
}

TEST_CASE("feedforward gives its worked example") {
  const Tensor y = feedforward(floats({1, -1, 0, 2}, {2, 2}, f64), floats({1, 0, 1, 0, 1, -1}, {2, 3}, f64),
                               floats({1, 2, -1}, {3, 1}, f64), full({3}, 0.5, f64), full({1}, 0.5, f64),
                               Activation::relu);
  CHECK(near(y, floats({-0.5, 6}, {2, 1}), 0));
}

TEST_CASE("attention follows its formula") {
  manual_seed(0);
  const Tensor q = randn({2, 3, 40, 4}), k = randn({2, 3, 40, 4}), v = randn({2, 3, 40, 5});
  const Tensor future = where(greater(arange(40), reshape(arange(40), {40, 1})), -HUGE_VAL, 0);
  const Tensor expected = matmul(softmax(matmul(q, transpose(k)) / 2 + future), v);
  CHECK(near(attention(q, k, v, {.causal = true}), expected));
  CHECK(near(attention(q, k, v, {.mask = future}), expected));
  CHECK(near(attention(q, k, v, {.lengths = Tensor({7, 7}, {2})}),
             attention(q, slice(k, 2, 0, 7), slice(v, 2, 0, 7))));
}

TEST_CASE("tensors come from xtensor and go back") {
  xt::xarray<float> a = {{1, 2, 3}, {4, 5, 6}};
  CHECK(values(Tensor(xt::xarray<float>(a) + xt::xarray<float>(a))) ==
        std::vector<double>{2, 4, 6, 8, 10, 12});
  CHECK(values(Tensor(xt::transpose(a))) == std::vector<double>{1, 4, 2, 5, 3, 6});
  CHECK(values(Tensor(xt::flip(a, 1))) == std::vector<double>{3, 2, 1, 6, 5, 4});
  CHECK(values(Tensor(xt::strided_view(a, {xt::all(), xt::range(0, 3, 2)}))) ==
        std::vector<double>{1, 3, 4, 6});
  CHECK(values(Tensor(xt::xarray<float, xt::layout_type::column_major>(a))) ==
        std::vector<double>{1, 2, 3, 4, 5, 6});
  CHECK(Tensor(a > 2).dtype() == i64);
  CHECK(Tensor(xt::xarray<uint8_t>{200}).item() == 200);
  CHECK(Tensor(xt::sum(a)).rank() == 0);

  const Tensor copied(a);
  const float* const storage = a.data();
  CHECK(copied.data<float>() != storage);
  const auto view = Tensor(std::move(a)).array<float>();  // outlives its tensor
  CHECK(view.data() == storage);
  CHECK(view(1, 2) == 6);

  copied.assign(copied.array<float>() * 0.5);
  CHECK(near(copied, {0.5, 1, 1.5, 2, 2.5, 3}, 0));
  CHECK_FAILS(copied.array<double>(), "E_CONSTRAINT", "float64", "float32");
}

TEST_CASE("tensors are made and printed") {
  CHECK(values(arange(5, 0, -2, i64)) == std::vector<double>{5, 3, 1});
  CHECK(values(linspace(0, 1, 5)) == std::vector<double>{0, 0.25, 0.5, 0.75, 1});
  CHECK(Tensor(std::vector<bool>{true, false}, {2}).dtype() == i64);
  CHECK(zeros({size_t{2}, 0, int8_t{3}}).shape() == std::vector<int>{2, 0, 3});
  CHECK((ones({}, i64) * ((int64_t{1} << 60) + 1)).data<int64_t>()[0] == (int64_t{1} << 60) + 1);
  std::ostringstream text;
  text << arange(3, i64);
  CHECK(text.str() == "{0, 1, 2} int64[3]");
}

}  // namespace
}  // namespace xtape::testing
