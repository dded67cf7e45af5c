# Configure with clang, and with -fsanitize=fuzzer-no-link,address,undefined for the libraries: see README.md.
foreach(parser description safetensors npy idx table model)
  add_executable(fuzz_${parser} ${parser}.cpp)
  target_link_libraries(fuzz_${parser} PRIVATE xtape::model)
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
endforeach()
