StructuredBuffer<float4> colors : register(t0);
RWStructuredBuffer<uint> counts : register(u1);
RWTexture2D<uint> heat : register(u2);
float4 read(StructuredBuffer<float4> from, uint index) { return from[index]; }
void count(RWStructuredBuffer<uint> to, RWTexture2D<uint> image, uint index) {
    InterlockedAdd(to[index], 1);
    InterlockedAdd(image[uint2(index, 0)], 1);
}
float4 main(nointerpolation uint index : TEXCOORD0) : SV_Target {
    count(counts, heat, index);
    return read(colors, index);
}
