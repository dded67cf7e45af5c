// Optimizers and schedules.
#pragma once

#include <xtape/lbfgs.hpp>
#include <xtape/moving_average.hpp>
#include <xtape/muon.hpp>
#include <xtape/named_optimizers.hpp>
#include <xtape/optimizer.hpp>
#include <xtape/schedules.hpp>
#include <xtape/sgd_and_adam.hpp>
