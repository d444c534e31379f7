// The launchers that each device implements. Included inside a namespace that
// defines Device, once for the GPU and once for every CPU instruction set.
//
// A launcher neither allocates nor synchronises, and writes all of its output,
// which is never empty. See Scratch for how those that take one are called.

Status Sample(const Device&, const SampleParams&, const void* images, const void* coords, const void* fill,
              void* values, Scratch&);
Status Splat(const Device&, const SampleParams&, const void* values, const void* coords, void* images,
             Scratch&);
// The gradient of sum(values * Sample(images, coords)) in each point's coordinates.
// A null `fill`, here and in Sample, is zero.
Status CoordGrad(const Device&, const SampleParams&, const void* images, const void* coords, const void* fill,
                 const void* values, void* gradient, Scratch&);
// Splat and CoordGrad of the same values, in one pass where that is faster. Neither result is empty.
Status SampleGrad(const Device&, const SampleParams&, const void* images, const void* coords,
                  const void* fill, const void* values, void* to_images, void* to_coords, Scratch&);

Status WindowDot(const Device&, const WindowParams&, const void* a, const void* b, void* volume, Scratch&);
Status WindowSum(const Device&, const WindowSumParams&, const void* volume, const void* features, void* out);

// `wide` holds side^2 sums a pixel. Those that fall outside `b` are neither written nor read.
Status LookupDot(const Device&, const LookupParams&, const Origin*, const void* a, const void* b, void* wide);
Status LookupGather(const Device&, const LookupParams&, const Origin*, const void* wide, const void* b,
                    void* a);
Status LookupScatter(const Device&, const LookupParams&, const Origin*, const void* wide, const void* a,
                     void* b, Scratch&);

Status Resize(const Device&, const ResizeParams&, const void* in, void* out, Scratch&);

Status PadAdjoint(const Device&, const PadParams&, const void* padded, void* out);
