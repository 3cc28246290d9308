Texture2D albedo : register(t0);
Texture2D detail : register(t1);
SamplerState linearSampler : register(s2);
float4 main(float2 uv : TEXCOORD0, nointerpolation int kind : TEXCOORD1) : SV_Target {
    Texture2D layers[2];
    layers[0] = albedo;
    layers[1] = detail;
    return layers[kind].SampleLevel(linearSampler, uv, 0);
}
