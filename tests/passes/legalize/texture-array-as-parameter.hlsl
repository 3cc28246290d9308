Texture2D layers[4] : register(t0);
SamplerState linearSampler : register(s4);
float4 fetch(Texture2D images[4], int layer, float2 uv) { return images[layer].Sample(linearSampler, uv); }
float4 main(float2 uv : TEXCOORD0, nointerpolation int layer : TEXCOORD1) : SV_Target { return fetch(layers, layer, uv); }
