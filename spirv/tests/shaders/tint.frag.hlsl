Texture2D image : register(t0);
SamplerState linearSampler : register(s1);

float4 fetch(Texture2D source, float2 uv) { return source.Sample(linearSampler, uv); }

float4 shade(float2 uv : TEXCOORD0) : SV_Target { return fetch(image, uv) * 0.5; }
