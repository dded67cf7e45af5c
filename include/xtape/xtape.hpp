#pragma once

#include <xtape/core.hpp>
#include <xtape/files.hpp>
#include <xtape/fit.hpp>
#include <xtape/folds.hpp>
#include <xtape/layers.hpp>
#include <xtape/model.hpp>
#include <xtape/onnx.hpp>
#include <xtape/optim.hpp>
#include <xtape/xtensor.hpp>
