#pragma once

// The framework.
#include <xtape/core.hpp>
#include <xtape/files.hpp>
#include <xtape/fit.hpp>
#include <xtape/folds.hpp>
#include <xtape/layers.hpp>
#include <xtape/optim.hpp>
#include <xtape/xtensor.hpp>

// Each extra that was built. core.hpp has linear algebra.
#if __has_include(<xtape/table.hpp>)
#include <xtape/table.hpp>
#endif
#if __has_include(<xtape/examples.hpp>)
#include <xtape/examples.hpp>
#endif
#if __has_include(<xtape/image_files.hpp>)
#include <xtape/image_files.hpp>
#endif
#if __has_include(<xtape/model.hpp>)
#include <xtape/model.hpp>
#endif
#if __has_include(<xtape/onnx.hpp>)
#include <xtape/onnx.hpp>
#endif
#if __has_include(<xtape/mpi.hpp>)
#include <xtape/mpi.hpp>
#endif
