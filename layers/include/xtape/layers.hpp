// Modules, layers and descriptions.
#pragma once

#include <xtape/basic_layers.hpp>
#include <xtape/batch_norm.hpp>
#include <xtape/containers.hpp>
#include <xtape/conv1d.hpp>
#include <xtape/conv2d.hpp>
#include <xtape/conv_transpose2d.hpp>
#include <xtape/ensemble.hpp>
#include <xtape/feed_forward.hpp>
#include <xtape/group_norm.hpp>
#include <xtape/network.hpp>
#include <xtape/pool2d.hpp>
#include <xtape/recurrent.hpp>
#include <xtape/tabular.hpp>
#include <xtape/tokens.hpp>
#include <xtape/transformer.hpp>
#include <xtape/upsample.hpp>
