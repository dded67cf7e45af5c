find_path(XTAPE_PROTOZERO_INCLUDE protozero/pbf_builder.hpp)
xtape_leave_out_unless(onnx model XTAPE_PROTOZERO_INCLUDE=protozero)

xtape_library(onnx xtape::model)
target_include_directories(xtape_onnx SYSTEM PRIVATE ${XTAPE_PROTOZERO_INCLUDE})
xtape_compile_with(xtape_onnx nlohmann_json::nlohmann_json)
