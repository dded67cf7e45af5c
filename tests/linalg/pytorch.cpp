// Values and gradients against PyTorch's, and higher derivatives against finite differences.
#include "../core/cases.hpp"
#include "../pytorch/cases.hpp"

namespace xtape::testing {
namespace {

using Tensors = std::vector<Tensor>;

Tensor first_row(const Tensor& x) { return slice(x, -2, 0, 1); }
Tensor bent(const Tensor& x) { return tanh(matmul(x, transpose(x))); }

/// What make_linalg.py computes under this name. Eigenvectors and singular vectors are rid of their signs.
Tensors outputs_of(const std::string& name, const Tensors& x) {
  if (name.starts_with("einsum ")) return {einsum(name.substr(7), x)};
  if (name.starts_with("solve_triangular")) {
    const int flags = name.back() - '0';
    return {solve_triangular(x[0], x[1], flags & 1, flags & 2, flags & 4)};
  }
  if (name.starts_with("solve")) return {solve(x[0], x[1], name == "solve")};
  if (name == "cholesky_solve") return {cholesky_solve(x[0], x[1])};
  if (name.starts_with("cholesky")) return {cholesky(x[0], name != "cholesky")};
  if (name == "inv") return {inv(x[0])};
  if (name == "pinv") return {pinv(x[0])};
  if (name == "det") return {det(x[0])};
  if (name == "eigvalsh") return {eigvalsh(x[0])};
  if (name == "svdvals") return {svdvals(x[0])};
  if (name == "lstsq") return {lstsq(x[0], x[1]).solution};
  if (name == "jacobian") return {jacobian(bent, x[0])};
  if (name == "hessian") return {hessian([](const Tensor& y) { return sum(bent(y)); }, x[0])};
  if (name == "jvp") {
    const auto [value, product] = jvp(bent, x[0], x[1]);
    return {value, product};
  }
  if (name == "slogdet") {
    const auto [sign, logabsdet] = slogdet(x[0]);
    return {sign, logabsdet};
  }
  if (name == "qr") {
    const auto [q, r] = qr(x[0]);
    return {q, r};
  }
  if (name == "svd") {
    const auto [u, s, vh] = svd(x[0], false);
    return {u * first_row(u), s, vh * transpose(first_row(u))};
  }
  const auto [values, vectors] = eigh(x[0], name == "eigh" ? "L" : "U");
  return {values, vectors * first_row(vectors)};
}

Tensor sum_of_sines(const Tensors& outputs) {
  Tensor total = zeros({}, outputs[0].dtype());
  for (const Tensor& y : outputs) total += sum(sin(y));
  return total;
}

Tensors inputs_of(const PyTorchCase& stored, DType dtype) {
  Tensors inputs;
  for (Tensor x; (x = stored["x" + std::to_string(inputs.size())]).defined();)
    inputs.push_back(x.to(dtype).clone().requires_grad(true));
  return inputs;
}

TEST_CASE("values and gradients are PyTorch's") {
  const auto cases = pytorch_cases("linalg.safetensors");
  REQUIRE(cases.size() > 80);
  for (const auto& [number, stored] : cases) {
    for (const DType dtype : {f32, f64}) {
      const Tensors x = inputs_of(stored, dtype);
      INFO(stored.description << " of " << x[0].shape() << " " << dtype << ", case " << number);
      const double tolerance = dtype == f32 ? 2e-4 : 1e-11;
      const Tensors unrecorded = outputs_of(stored.description, x);
      Tape tape;
      const Tensors y = outputs_of(stored.description, x);
      tape.backward(sum_of_sines(y));
      for (size_t i = 0; i < y.size(); ++i) {
        CHECK(y[i].dtype() == dtype);
        CHECK(near(y[i], stored["y" + std::to_string(i)], tolerance));
        CHECK(near(unrecorded[i], y[i], tolerance));
      }
      for (size_t i = 0; i < x.size(); ++i)
        CHECK(near(x[i].grad(), stored["g" + std::to_string(i)], tolerance));
    }
  }
}

TEST_CASE("the first three derivatives agree with finite differences") {
  manual_seed(1);
  for (const auto& [number, stored] : pytorch_cases("linalg.safetensors")) {
    const std::string& name = stored.description;
    const Tensors at = inputs_of(stored, f64);
    INFO(name << " of " << at[0].shape() << ", case " << number);
    // Each input moves along a random line. A symmetric matrix must stay so, and a rank must not change.
    const bool symmetric = name.starts_with("eig") || name == "cholesky" || name == "cholesky upper";
    Tensors directions;
    for (const Tensor& x : at) directions.push_back(randn(x.shape(), f64) / 4);
    if (symmetric) directions[0] += transpose(directions[0]);
    if (name == "lstsq" || name == "pinv")
      directions[0] = matmul(randn({at[0].shape()[-2], at[0].shape()[-2]}, f64) / 4, at[0]);
    TensorFunction function = [&](const Tensor& t) {
      Tensors x;
      for (size_t i = 0; i < at.size(); ++i) x.push_back(detach(at[i]) + t * directions[i]);
      return sum_of_sines(outputs_of(name, x));
    };
    for (int order = 1; order <= 3; ++order) {
      INFO("order " << order);
      CHECK(gradcheck(function, {zeros({}, f64)}, {.step = 1e-5, .tolerance = 1e-4}));
      function = [function](const Tensor& t) { return jacobian(function, t); };
    }
  }
}

}  // namespace
}  // namespace xtape::testing
