# A parent project's flags reach xtape's sources too. These come after them, and undo the ones that would
# change results.

# The formulas count on IEEE arithmetic as it is written, and the checks on NaN and infinity.
add_compile_options(-fno-fast-math -ffp-contract=off -fexceptions $<$<COMPILE_LANGUAGE:CXX>:-frtti>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-fno-single-precision-constant -fno-allow-store-data-races)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict) # g++ 12 reports it falsely on "text" + std::string
  endif()
else()
  add_compile_options(-fdenormal-fp-math=ieee)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  # Unoptimised, xtape would call std::isnan rather than inline it, and the linker could give it the parent's
  # copy, which -ffast-math makes always false. Any level that the parent asks for comes later, and wins.
  string(PREPEND CMAKE_CXX_FLAGS "-Og ")
  # The parent's choice of warnings is for its own code.
  add_compile_options(-w)
endif()
