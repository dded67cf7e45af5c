# Tests that are whole programs: the examples, and the code of the manual.

# A test that says why it cannot run, if it cannot. The needs are as for xtape_find_lacking.
function(xtape_skip_unless result name)
  xtape_find_lacking(lacking ${ARGN})
  if(lacking)
    list(JOIN lacking ", " lacking)
    set(name "${name}, which needs ${lacking}")
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E true)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 0)
  endif()
  set(${result} "${lacking}" PARENT_SCOPE)
endfunction()

# The time goes into the libraries, and unoptimised callers compile several times faster.
function(xtape_unoptimised_program name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/scratch/${name})
endfunction()

# A program that passes by its exit status, run in a folder of its own. The other arguments are the extras that it
# needs.
function(xtape_test_program name source)
  xtape_skip_unless(is_skipped ${name} ${ARGN})
  if(is_skipped)
    return()
  endif()
  xtape_unoptimised_program(${name} ${source})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  list(TRANSFORM ARGN PREPEND xtape::)
  target_link_libraries(${name} PRIVATE xtape::xtape ${ARGN})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/scratch/${name})

  # Reading the one header is most of a small program's compile, so the first to include it shares the result.
  file(STRINGS ${source} includes_all REGEX "^#include <xtape/xtape.hpp>")
  get_property(first GLOBAL PROPERTY xtape_first_program)
  if(includes_all AND first)
    target_precompile_headers(${name} REUSE_FROM ${first})
  elseif(includes_all)
    target_precompile_headers(${name} PRIVATE <xtape/xtape.hpp>)
    set_property(GLOBAL PROPERTY xtape_first_program ${name})
  endif()
endfunction()
