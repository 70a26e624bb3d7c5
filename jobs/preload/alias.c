/* An empty library that only passes a program on to the ring's MPICH; see meson.build. */
extern const char ringd_abi_alias[];
const char ringd_abi_alias[] = RINGD_VERSION;
