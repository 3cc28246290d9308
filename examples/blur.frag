// A directional blur with a vignette. Its specialization constants choose the variant, and much of its
// arithmetic depends only on the push constants.
#version 450
#extension GL_EXT_control_flow_attributes : require

layout(constant_id = 0) const int TAPS = 5;
layout(constant_id = 1) const bool VIGNETTE = true;
layout(constant_id = 2) const float GAMMA = 2.2;

layout(push_constant) uniform Parameters {
    vec4 source_size;
    float angle;
    float radius;
    float exposure;
    float falloff;
} parameters;

layout(binding = 0) uniform sampler2D source;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 direction = vec2(cos(parameters.angle), sin(parameters.angle));
    vec2 stride = direction * parameters.radius / parameters.source_size.xy;
    vec3 sum = vec3(0);
    [[unroll]] for (int tap = 0; tap < TAPS; tap++) {
        sum += texture(source, uv + stride * float(tap - TAPS / 2)).rgb;
    }
    sum *= exp2(parameters.exposure / GAMMA) / float(TAPS);
    if (VIGNETTE) {
        sum *= 1.0 / (1.0 + dot(uv - 0.5, uv - 0.5) * (parameters.falloff * parameters.falloff));
    }
    color = vec4(sum, 1);
}
