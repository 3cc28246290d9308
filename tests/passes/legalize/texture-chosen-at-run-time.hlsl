Texture2D albedo : register(t0);
Texture2D detail : register(t1);
SamplerState linearSampler : register(s2);
Texture2D choose(int kind) {
    if (kind > 2) return detail;
    return albedo;
}
float4 main(float2 uv : TEXCOORD0, nointerpolation int kind : TEXCOORD1) : SV_Target {
    Texture2D image = choose(kind);
    float4 sum = 0;
    for (int i = 0; i < kind; i++) {
        sum += image.SampleLevel(linearSampler, uv, 0);
        image = detail;
    }
    return sum;
}
