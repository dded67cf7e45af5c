// xtape's side of linalg_cases.py.
#pragma once

#include <cmath>
#include <map>

#include <xtape/core.hpp>
#include <xtape/linalg.hpp>

namespace xtape {

/// Makes a random matrix positive definite, so that every factorisation exists.
inline void condition(const std::string& name, const Tensor& first) {
  if (!name.starts_with("linalg.")) return;
  const int64_t rows = first.shape()[-2], columns = first.shape()[-1];
  first.assign(first + std::sqrt(columns) * eye(rows, columns, first.dtype()));
}

inline auto linalg_operations() {
  using Inputs = const std::vector<Tensor>&;
  const auto layer = [](Inputs x) { return [&x](const Tensor& v) { return tanh(matmul(x[1], v)); }; };
  std::map<std::string, std::function<Tensor(Inputs)>> all = {
      {"linalg.solve", [](Inputs x) { return solve(x[0], x[1]); }},
      {"linalg.solve_triangular", [](Inputs x) { return solve_triangular(x[0], x[1], false); }},
      {"linalg.cholesky_solve", [](Inputs x) { return cholesky_solve(x[1], x[0]); }},
      {"linalg.cholesky", [](Inputs x) { return cholesky(x[0]); }},
      {"linalg.inv", [](Inputs x) { return inv(x[0]); }},
      {"linalg.eigvalsh", [](Inputs x) { return eigvalsh(x[0]); }},
      {"linalg.svdvals", [](Inputs x) { return svdvals(x[0]); }},
      {"linalg.det", [](Inputs x) { return det(x[0] / std::sqrt(x[0].shape()[-1])); }},
      {"linalg.slogdet", [](Inputs x) { return slogdet(x[0]).logabsdet; }},
      {"linalg.eigh",
       [](Inputs x) {
         const auto [values, vectors] = eigh(x[0]);
         return vectors * unsqueeze(values, -2);
       }},
      {"linalg.svd",
       [](Inputs x) {
         const auto [u, s, vh] = svd(x[0], false);
         return matmul(u * unsqueeze(s, -2), vh);
       }},
      {"linalg.qr",
       [](Inputs x) {
         const auto [q, r] = qr(x[0]);
         return matmul(q, r);
       }},
      {"linalg.lstsq", [](Inputs x) { return lstsq(x[0], x[1]).solution; }},
      {"linalg.pinv", [](Inputs x) { return pinv(x[0]); }},
      {"jacobian", [=](Inputs x) { return jacobian(layer(x), x[0]); }},
      {"hessian", [=](Inputs x) { return hessian([&](auto& v) { return sum(layer(x)(v)); }, x[0]); }},
      {"jvp", [=](Inputs x) { return jvp(layer(x), x[0], x[2]).product; }}};
  for (const std::string equation : {"btd,bsd->bts", "btd,btd->bt", "btd,de,bte->tb", "bii->b"})
    all["einsum " + equation] = [=](Inputs x) { return einsum(equation, x); };
  return all;
}

}  // namespace xtape
