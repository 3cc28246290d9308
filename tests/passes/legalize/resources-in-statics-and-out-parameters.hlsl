Texture2D albedo : register(t0);
Texture2D detail : register(t1);
SamplerState linearSampler : register(s2);
static Texture2D current;
void pick(bool fine, out Texture2D image) { if (fine) image = detail; else image = albedo; }
float4 fetch(float2 uv) { return current.Sample(linearSampler, uv); }
float4 main(float2 uv : TEXCOORD0) : SV_Target {
    pick(true, current);
    float4 first = fetch(uv);
    pick(false, current);
    return first - fetch(uv);
}
