#pragma once

// Tensors, the tape and the operations, without xtensor's headers.
#include <xtape/arrays.hpp>
#include <xtape/derivatives.hpp>
#include <xtape/distributions.hpp>
#include <xtape/einsum.hpp>
#include <xtape/extend.hpp>
#include <xtape/images.hpp>
#include <xtape/loss.hpp>
#include <xtape/nn.hpp>
#include <xtape/ops.hpp>
#include <xtape/parallel.hpp>
#include <xtape/random.hpp>
#include <xtape/record.hpp>
#include <xtape/recurrence.hpp>
#include <xtape/runtime.hpp>
#include <xtape/sparse.hpp>
#include <xtape/tape.hpp>
#include <xtape/tensor.hpp>
#include <xtape/update.hpp>

// An extra: it is here for a program that links xtape::linalg or xtape::xtape.
#if __has_include(<xtape/linalg.hpp>)
#include <xtape/linalg.hpp>
#endif
