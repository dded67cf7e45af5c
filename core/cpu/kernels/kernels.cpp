// Compiled once for each instruction set, with XTAPE_SET as its name.
#include "attention.hpp"
#include "cells.hpp"
#include "columns.hpp"
#include "elementary.hpp"
#include "packed_product.hpp"
#include "pick.hpp"
#include "reduce.hpp"
#include "rows.hpp"
#include "update.hpp"
#include "windows.hpp"

namespace xtape::kernels::XTAPE_SET {
namespace {

template <class T>
constexpr Loops<T> loops = {zip<T>, reduce_rows<T>, reduce_columns<T>, take_rows<T>, add_rows<T>};

template <class T, class... Formulas>
constexpr FloatLoops<T> float_loops(formulas::List<Formulas...>) {
  return {.map = {map<T, Formulas>...},
          .elementary = elementary<T>,
          .product = product<T>,
          .pack_rows = pack_rows<T>,
          .panel_width = panel_width<T>,
          .pack = pack<T>,
          .packed_product = packed_product<T>,
          .cell_step = cell_step<T, false>,
          .cell_step_backward = cell_step<T, true>,
          .window_product = window_product<T>,
          .channel_product = channel_product<T>,
          .window_maxima = window_maxima<T>,
          .dropout = dropout<T>,
          .softmax = softmax<T>,
          .softmax_backward = softmax_backward<T>,
          .norm = norm<T>,
          .norm_backward = norm_backward<T>,
          .column_products = column_products<T>,
          .column_affine = column_affine<T>,
          .attention = attention<T>,
          .attention_backward = attention_backward<T>,
          .blend = blend<T>,
          .sgd = sgd<T>,
          .adam = adam<T>};
}

}  // namespace

extern constexpr Table table = {loops<float>,
                                loops<double>,
                                loops<int64_t>,
                                float_loops<float>(formulas::All()),
                                float_loops<double>(formulas::All()),
                                random_words,
                                round_to_bfloat16};

}  // namespace xtape::kernels::XTAPE_SET
