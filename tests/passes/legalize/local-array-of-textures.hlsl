Texture2D albedo : register(t0);
Texture2D detail : register(t1);
SamplerState linearSampler : register(s2);
float4 main(float2 uv : TEXCOORD0) : SV_Target {
    Texture2D layers[2];
    layers[0] = albedo;
    layers[1] = detail;
    float4 sum = 0;
    for (int i = 0; i < 40; i++)
        sum += layers[i & 1].Sample(linearSampler, uv * i);
    return sum;
}
