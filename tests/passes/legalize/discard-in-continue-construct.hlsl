Texture2D albedo : register(t0);
Texture2D detail : register(t1);
SamplerState linearSampler : register(s2);
int advance(Texture2D image, int i) {
    if (image.Load(int3(i, 0, 0)).a < 0.5) discard;
    return i + 1;
}
float4 main(nointerpolation int count : TEXCOORD0) : SV_Target {
    float4 sum = 0;
    for (int i = 0; i < count; i = advance(albedo, i)) sum += 1;
    return sum;
}
