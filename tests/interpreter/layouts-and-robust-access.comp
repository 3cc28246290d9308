// The bytes of `Source` are the floats 1 to 8, 16 bytes to a row of the matrix. `tail` has two elements.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(binding = 0, std140, row_major) uniform Source { mat3x2 m; };
layout(binding = 1) buffer Result { vec2 column; vec2 product; float16_t narrow; int8_t small; uint64_t wide; int tail[]; };
layout(push_constant) uniform Choice { int which; };

void main() {
    column = m[which];
    product = m * vec3(1.0, 10.0, 100.0);
    narrow = float16_t(m[2][1]) / 4.0hf;
    small = int8_t(which * 100);
    wide = uint64_t(which) << 40;
    tail[which] = 9;
    tail[0] = tail[which] + tail[1];
}
