// Large, empty, singular and ill-formed matrices.
#include <cmath>
#include <thread>

#include "../core/cases.hpp"

namespace xtape::testing {
namespace {

Tensor gram(const Tensor& x) { return matmul(transpose(x), x); }
Tensor definite(int64_t n, DType dtype) { return gram(randn({n, n}, dtype)) / n + eye(n, dtype); }

TEST_CASE("factors multiply back, at sizes where LAPACK works in blocks") {
  manual_seed(1);
  for (const DType dtype : {f32, f64}) {
    const double tolerance = dtype == f32 ? 3e-4 : 1e-12;
    for (const int64_t n : {9, 33, 150}) {
      INFO(n << " " << dtype);
      const Tensor a = definite(n, dtype), b = randn({n, 131}, dtype), identity = eye(n, dtype);
      const Tensor general = matmul(qr(randn({n, n}, dtype)).q, a), l = cholesky(a);
      CHECK(near(matmul(general, solve(general, b)), b, tolerance));
      CHECK(near(matmul(solve(general, transpose(b), false), general), transpose(b), tolerance));
      CHECK(near(matmul(general, inv(general)), identity, tolerance));
      CHECK(near(gram(transpose(l)), a, tolerance));
      CHECK(near(matmul(a, cholesky_solve(b, l)), b, tolerance));
      for (const char* triangle : {"L", "U"}) {
        const auto [values, vectors] = eigh(a, triangle);
        CHECK(near(matmul(vectors * values, transpose(vectors)), a, tolerance));
        CHECK(near(slogdet(general).logabsdet, sum(log(values)), tolerance));
      }
      for (const Shape& shape : {Shape{n, n}, Shape{2 * n, n}, Shape{n, 2 * n}, Shape{n, n + 5}}) {
        const Tensor x = randn(shape, dtype) / std::sqrt(n);
        const auto [u, s, vh] = svd(x);
        CHECK(near(matmul(slice(u, 1, 0, n) * s, slice(vh, 0, 0, n)), x, tolerance));
        CHECK(near(gram(u), eye(shape[0], dtype), tolerance));
        CHECK(near(gram(vh), eye(shape[1], dtype), tolerance));
        const auto [q, r] = qr(x, "complete");
        CHECK(near(matmul(q, r), x, tolerance));
        CHECK(near(gram(q), eye(shape[0], dtype), tolerance));
        CHECK(near(qr(x, "r").r, triu(slice(r, 0, 0, n)), tolerance));
        CHECK(near(matmul(x, matmul(pinv(x), x)), x, 10 * tolerance));
      }
    }
  }
}

TEST_CASE("linear algebra gives the same bits at any thread count, and on several threads at once",
          "[threads]") {
  manual_seed(2);
  const Tensor large = definite(140, f32), batch = randn({12, 10, 10}, f64);
  const auto work = [&] {
    std::vector<Tensor> results;
    for (const Tensor& a : {large, gram(batch)}) {
      for (const Tensor& y : {inv(a), cholesky(a), eigh(a).vectors, svd(a).u, qr(a).q, lstsq(a, a).solution})
        results.push_back(flatten(y).to(f64));
    }
    return concat(results);
  };
  set_num_threads(1);
  const Tensor alone = work();
  set_num_threads(3);
  Tensor beside;
  std::thread other([&] { beside = work(); });
  const Tensor here = work();
  other.join();
  set_num_threads(0);
  CHECK(same_bits(here, alone));
  CHECK(same_bits(beside, alone));
}

TEST_CASE("matrices on either side of the library's own threading multiply back") {
  manual_seed(7);
  for (const Shape& shape : {Shape{2, 512, 512}, Shape{2, 513, 513}}) {
    const Tensor a = randn(shape, f64) + 60 * eye(shape[-1], f64), x = randn({2, shape[-1], 3}, f64);
    CHECK(near(solve(a, matmul(a, x)), x, 1e-12));
  }
}

// Null with any other library.
extern "C" [[gnu::weak]] int openblas_get_num_threads();
extern "C" [[gnu::weak]] void openblas_set_num_threads(int count);

TEST_CASE("OpenBLAS keeps its thread count, which changes no bit of a small matrix") {
  SKIP_WITHOUT(openblas_get_num_threads && openblas_set_num_threads, "OpenBLAS");
  manual_seed(8);
  const Tensor a = definite(200, f32);
  const int before = openblas_get_num_threads();
  std::vector<Tensor> results;
  for (const int threads : {1, 3}) {
    openblas_set_num_threads(threads);
    results.push_back(eigh(inv(a)).vectors);
    CHECK_FAILS(cholesky(-a), "positive definite");
    CHECK(openblas_get_num_threads() == threads);
  }
  openblas_set_num_threads(before);
  CHECK(same_bits(results[0], results[1]));
}

TEST_CASE("bfloat16 products leave linear algebra alone") {
  manual_seed(4);
  const std::vector<Tensor> system = {randn({70, 70}), randn({70, 9})};
  const Function solving = [](auto& v) { return solve(v[0], v[1]); };
  const std::vector<Tensor> exact = value_and_gradients(solving, system, f32);
  set_product_precision(Precision::bfloat16);
  check_all_near(value_and_gradients(solving, system, f32), exact, 0);
  set_product_precision(Precision::float32);
}

TEST_CASE("empty matrices and batches have empty results and gradients") {
  for (const Shape& shape : {Shape{0, 0}, Shape{2, 0, 0}, Shape{0, 3, 3}}) {
    const Tensor a = zeros(shape).requires_grad(true);
    const Shape batch(shape.begin(), shape.end() - 2);
    Tape tape;
    CHECK(near(det(a), ones(batch)));
    CHECK(near(slogdet(a).logabsdet, zeros(batch)));
    CHECK(near(slogdet(a).sign, ones(batch)));
    for (const Tensor& y : {solve(a, a), solve_triangular(a, a, true), inv(a), cholesky(a), eigh(a).vectors,
                            svd(a).u, qr(a).q, qr(a).r, pinv(a)}) {
      CHECK(y.shape() == shape);
      CHECK(tape.gradient(y, {a})[0].shape() == shape);
    }
    CHECK(tape.gradient(det(a) + slogdet(a).logabsdet, {a})[0].shape() == shape);
  }
  CHECK(near(svd(zeros({3, 0})).u, eye(3)));
  CHECK(near(svd(zeros({0, 2})).vh, eye(2)));
  CHECK(near(qr(zeros({3, 0}), "complete").q, eye(3)));
  CHECK(qr(zeros({0, 3})).r.shape() == Shape{0, 3});
  CHECK(near(lstsq(zeros({0, 2}), zeros({0, 3})), zeros({2, 3})));
  CHECK(lstsq(zeros({2, 0}), ones({2, 3})).solution.shape() == Shape{0, 3});
  CHECK(lstsq(eye(2), zeros({2, 0})).rank.item() == 2);
  CHECK(solve(eye(2), zeros({2, 0})).shape() == Shape{2, 0});
}

TEST_CASE("a singular matrix is refused, even where rounding hides its zero pivot") {
  manual_seed(3);
  for (const DType dtype : {f32, f64}) {
    const Tensor counting = reshape(arange(1, 10, dtype), {3, 3});
    CHECK_FAILS(inv(counting / 10), "E_NUMERIC", "inv", "[3, 3]", "singular");
    CHECK_FAILS(solve(stack({eye(3, dtype), counting}), ones({3}, dtype)), "E_NUMERIC", "solve",
                "matrix 1 of");
    for (int trial = 0; trial < 60; ++trial) {
      const int64_t n = 2 + trial;
      CHECK_FAILS(inv(matmul(randn({n, n - 1}, dtype), randn({n - 1, n}, dtype))), "E_NUMERIC", "singular");
    }
    CHECK(lstsq(counting, ones({3}, dtype)).rank.item() == 2);
  }
  CHECK_FAILS(solve_triangular(floats({1, 0, 1, 0}, {2, 2}), ones({2, 1}), false), "E_NUMERIC", "singular");
  CHECK_FAILS(cholesky(floats({1, 2, 2, 1}, {2, 2})), "E_NUMERIC", "cholesky", "order 2");
  CHECK_FAILS(cholesky(full({2, 2}, 0.7)), "E_NUMERIC", "positive definite");
  CHECK_FAILS(solve(1e-20 * eye(2), full({2}, 1e30)), "E_NUMERIC", "too large");
  CHECK_FAILS(inv(1e-37 * definite(20, f32)), "E_NUMERIC");
  CHECK(slogdet(ones({2, 2})).sign.item() == 0);
  CHECK(slogdet(ones({2, 2})).logabsdet.item() == -HUGE_VAL);
  CHECK_FAILS(jacobian([](auto& a) { return slogdet(a).logabsdet; }, ones({2, 2})), "E_NUMERIC", "slogdet");
  CHECK_FAILS(jacobian([](auto& a) { return qr(a).q; }, zeros({2, 2})), "E_NUMERIC", "qr");
}

TEST_CASE("lstsq finds the rank and the shortest solution, at any scale") {
  manual_seed(6);
  for (const int64_t rank : {140, 139, 5}) {
    const Tensor rows = transpose(qr(randn({140, rank}, f64)).q), a = matmul(randn({300, rank}, f64), rows);
    const Tensor x = matmul(transpose(rows), randn({rank, 3}, f64));
    for (const double scale : {1.0, 1e-306, 1e290}) {
      const LeastSquares found = lstsq(a * scale, matmul(a, x) * scale);
      CHECK(found.rank.item() == rank);
      CHECK(near(found.solution, x, 1e-9));
    }
  }
}

TEST_CASE("a matrix is not singular for the units of its rows and columns") {
  manual_seed(4);
  const Tensor a = definite(3, f32), units = floats({1e-8, 1, 1e8}, {3});
  CHECK(near(inv(a * units) * unsqueeze(units, 1), inv(a)));
  CHECK(near(inv(a * unsqueeze(units, 1)) * units, inv(a), 1e-4));
  const Tensor larger = definite(20, f32);
  for (const double scale : {1e-28, 1e28}) {
    CHECK(near(inv(larger * scale) * scale, inv(larger)));
    CHECK(near(cholesky(larger * scale) / std::sqrt(scale), cholesky(larger)));
    CHECK(near(svdvals(larger * scale) / scale, eigvalsh(larger * -scale) / -scale));
  }
  CHECK(near(det(diag(floats({1e30, 1e30, 1e-30, -1e-30}, {4}))), {-1}));
}

TEST_CASE("a NaN or an infinity is refused wherever it would be read") {
  for (const double bad : {HUGE_VAL, std::nan("")}) {
    const Tensor a = floats({2, 0, bad, 2}, {2, 2}), good = eye(2);
    const std::vector<std::function<void()>> calls = {
        [&] { solve(a, good); }, [&] { solve(good, a); }, [&] { solve_triangular(a, good, false); },
        [&] { inv(a); },         [&] { det(a); },         [&] { slogdet(a); },
        [&] { cholesky(a); },    [&] { eigh(a); },        [&] { svd(a); },
        [&] { qr(a); },          [&] { lstsq(a, good); }, [&] { pinv(a); }};
    for (const auto& call : calls) CHECK(fails_with(call, {"E_NUMERIC", "NaN", "[2, 2]"}));
    CHECK(near(solve_triangular(a, good, true), good / 2));
    CHECK(near(cholesky(a, true), good * std::sqrt(2)));
    CHECK(near(eigvalsh(a, "U"), {2, 2}));
  }
}

TEST_CASE("bad arguments name the operation and the shapes") {
  CHECK_FAILS(inv(ones({2, 3})), "E_CONSTRAINT", "inv", "[2, 3]");
  CHECK_FAILS(svd(ones({3})), "E_CONSTRAINT", "svd", "[3]");
  CHECK_FAILS(det(ones({2, 2}, i64)), "E_CONSTRAINT", "det", "int64");
  CHECK_FAILS(solve(eye(2), ones({3, 1})), "E_CONSTRAINT", "solve", "[2, 2]", "[3, 1]");
  CHECK_FAILS(solve(eye(2), ones({})), "E_CONSTRAINT", "solve", "[]");
  CHECK_FAILS(solve(eye(2), ones({2}, f64)), "E_CONSTRAINT", "solve", "float64");
  CHECK_FAILS(lstsq(ones({2, 3, 2}), ones({4, 3, 1})), "E_CONSTRAINT", "lstsq", "[2, 3, 2]", "[4, 3, 1]");
  CHECK_FAILS(lstsq(eye(2), eye(2), -1), "E_CONSTRAINT", "rcond");
  CHECK_FAILS(qr(eye(2), "full"), "E_CONSTRAINT", "qr", "full");
  CHECK_FAILS(eigh(eye(2), "X"), "E_CONSTRAINT", "eigh");
}

TEST_CASE("repeated values leave a gradient to all but their own vectors") {
  const Tensor a = diag(floats({1, 1, 3}, {3}, f64));
  const auto symmetric = [](const Tensor& x) { return (x + transpose(x)) / 2; };
  CHECK(gradcheck([&](auto& x) { return sum(pow(eigh(symmetric(x)).values, 2)); }, {a}));
  CHECK(gradcheck([&](auto& x) { return gram(transpose(slice(eigh(symmetric(x)).vectors, 1, 2, 3))); }, {a}));
  CHECK(gradcheck([&](auto& x) { return gram(slice(svd(x).vh, 0, 0, 1)); }, {a}));
  CHECK_FAILS(jacobian([](auto& x) { return eigh(x).vectors; }, a), "E_NUMERIC", "eigh", "repeated");
  CHECK_FAILS(jacobian([](auto& x) { return svd(x).u; }, a), "E_NUMERIC", "svd", "repeated");
}

TEST_CASE("the space that completes a factor has derivatives") {
  manual_seed(5);
  const Tensor weights = randn({5, 5}, f64);
  const std::vector<TensorFunction> completions = {
      [](auto& a) { return transpose(slice(svd(a).u, 1, 2, 5)); },
      [](auto& a) { return slice(svd(transpose(a)).vh, 0, 2, 5); },
      [](auto& a) { return transpose(slice(qr(a, "complete").q, 1, 2, 5)); }};
  for (const TensorFunction& completion : completions) {
    const TensorFunction projected = [&](auto& a) { return sum(gram(completion(a)) * weights); };
    CHECK(gradcheck(projected, {randn({5, 2}, f64)}));
    CHECK(gradcheck([&](auto& a) { return jacobian(projected, a); }, {randn({5, 2}, f64)}));
  }
}

}  // namespace
}  // namespace xtape::testing
