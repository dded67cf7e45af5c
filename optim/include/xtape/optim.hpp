// Optimizers, schedules and the training loop.
#pragma once

#include <xtape/fit.hpp>
#include <xtape/lbfgs.hpp>
#include <xtape/optimizer.hpp>
#include <xtape/optimizers.hpp>
#include <xtape/schedules.hpp>
