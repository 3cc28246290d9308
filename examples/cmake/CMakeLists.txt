# Compiles GLSL and optimizes it at build time, and links programs with the library.
#
#   cmake -S examples/cmake -B build -G Ninja -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(SpirhoneExample LANGUAGES C CXX)

find_package(Spirhone 0.1 REQUIRED)
find_program(GLSLANG NAMES glslang glslangValidator REQUIRED)

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/compiled" "${PROJECT_BINARY_DIR}/optimized")
foreach(name blur.frag fog.vert fog.frag)
  set(source "${PROJECT_SOURCE_DIR}/../${name}")
  add_custom_command(OUTPUT compiled/${name}.spv
    COMMAND "${GLSLANG}" --quiet -V "${source}" -o compiled/${name}.spv
    DEPENDS "${source}" VERBATIM)
  # Spirhone::cli stands where spirv-opt did.
  add_custom_command(OUTPUT optimized/${name}.spv
    COMMAND Spirhone::cli -O compiled/${name}.spv -o optimized/${name}.spv
    DEPENDS "${PROJECT_BINARY_DIR}/compiled/${name}.spv" Spirhone::cli VERBATIM)
  list(APPEND shaders optimized/${name}.spv)
endforeach()
add_custom_target(shaders ALL DEPENDS ${shaders})

add_executable(optimize-c ../c/optimize.c)
target_link_libraries(optimize-c PRIVATE Spirhone::shared)

add_executable(optimize-cpp ../cpp/optimize.cpp)
target_compile_features(optimize-cpp PRIVATE cxx_std_17)
target_link_libraries(optimize-cpp PRIVATE Spirhone::static)
