struct Varyings { float4 color : COLOR0; float2 uv : TEXCOORD0; };
float4 main(Varyings input) : SV_Target {
    return EvaluateAttributeSnapped(input.color, int2(1, 2)) + EvaluateAttributeSnapped(input.uv.y, int2(0, 1));
}
