// Optimizers and schedules.
#pragma once

#include <xtape/lbfgs.hpp>
#include <xtape/optimizer.hpp>
#include <xtape/optimizers.hpp>
#include <xtape/schedules.hpp>
