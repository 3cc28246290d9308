Texture2D albedo : register(t0);
Texture2D detail : register(t1);
SamplerState linearSampler : register(s2);
struct Material { Texture2D image; SamplerState filter; float scale; };
Material make(Texture2D image, float scale) {
    Material made;
    made.image = image;
    made.filter = linearSampler;
    made.scale = scale;
    return made;
}
float4 shade(Material material, float2 uv) { return material.image.Sample(material.filter, uv * material.scale); }
float4 main(float2 uv : TEXCOORD0) : SV_Target { return shade(make(albedo, 1), uv) * shade(make(detail, 8), uv); }
