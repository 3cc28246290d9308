// The fragment stage of fog.vert.
#version 450

layout(binding = 0) uniform sampler2D albedo;

layout(location = 0) in vec3 world_normal;
layout(location = 1) in vec2 uv;
layout(location = 2) in vec2 detail_uv;
layout(location = 3) in vec4 tint;
layout(location = 5) in float height;
layout(location = 6) flat in vec3 material;

layout(location = 0) out vec4 color;

float light(vec3 normal, float gloss) {
    return pow(max(normalize(normal).y, 0.0), gloss);
}

void main() {
    float gloss = exp2(material.x * 10.0 + material.y) * (1.0 - material.z);
    color = texture(albedo, uv) * texture(albedo, detail_uv * 8.0) * tint;
    color.rgb *= light(world_normal, gloss);
    if (height < 0.0) {
        color.rgb = mix(color.rgb, vec3(0.5), 1.0 - exp(height));
    }
}
