xtape_library(model xtape::layers)
target_link_libraries(xtape_model PRIVATE ${XTAPE_LIBCSV})
xtape_compile_with(xtape_model nlohmann_json::nlohmann_json)

# An exported header carries the kernels' own formulas.
set(formulas ${PROJECT_SOURCE_DIR}/core/include/xtape/formulas.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${formulas})
file(READ ${formulas} formulas_text)
file(CONFIGURE OUTPUT generated/formulas_text.hpp @ONLY CONTENT
     "#pragma once\ninline constexpr char formulas_text[] = R\"formulas(@formulas_text@)formulas\";\n")
target_include_directories(xtape_model PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
