// A texel outside the image reads as zero and drops a write.
#version 460
layout(local_size_x = 1) in;
layout(binding = 0, r32i) uniform iimage2D counts;
layout(binding = 1) buffer Result { ivec2 size; int inside; int outside; };

void main() {
    size = imageSize(counts);
    imageStore(counts, ivec2(1, 2), ivec4(40));
    imageAtomicAdd(counts, ivec2(1, 2), 2);
    inside = imageLoad(counts, ivec2(1, 2)).x;
    imageStore(counts, size, ivec4(7));
    outside = imageLoad(counts, size).x;
}
