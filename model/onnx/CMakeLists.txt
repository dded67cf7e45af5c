xtape_library(onnx xtape::model)
target_include_directories(xtape_onnx PRIVATE ../src ../../data/tables/src ../../data/encoding/src)
target_include_directories(xtape_onnx SYSTEM PRIVATE ${XTAPE_PROTOZERO_INCLUDE})
xtape_compile_with(xtape_onnx nlohmann_json::nlohmann_json)
