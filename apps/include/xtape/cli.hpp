#pragma once

#include <memory>

namespace xtape {
class Ranks;
}

namespace xtape::cli {

using Connect = std::unique_ptr<Ranks> (*)();

/// The whole `xtape` command line; returns its exit status. Call it from your own `main`, after
/// `register_layer`, and every command knows your layers. For `--mpi`, pass `connect_mpi` too.
int run(int argc, char** argv, Connect connect = nullptr);

}  // namespace xtape::cli
