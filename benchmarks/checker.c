/* The obvious checker: libm's float function, its double function as the reference, and the ULP error.
 * Usage: checker FUNCTION FIRST COUNT. It takes COUNT bit patterns from FIRST, and prints the seconds with and
 * without judging. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static double ulp_error(float got, double reference) {
  if (isnan(reference)) return isnan(got) ? 0 : INFINITY;
  if (isinf((float)reference)) return got == (float)reference ? 0 : INFINITY;
  int exponent;
  if (fabs(frexp(reference, &exponent)) == 0.5) --exponent;
  if (exponent < -125 || reference == 0) exponent = -125;
  return fabs(ldexp(got - reference, 24 - exponent));
}

static double sweep(float (*tested)(float), double (*reference)(double), uint64_t first, uint64_t count,
                    double *worst) {
  double started = now(), sum = 0;
  for (uint64_t pattern = first; pattern < first + count; ++pattern) {
    uint32_t bits = (uint32_t)pattern;
    float x;
    memcpy(&x, &bits, sizeof x);
    volatile float got = tested(x);
    if (!reference) continue;
    double error = ulp_error(got, reference(x));
    sum += error;
    if (error > *worst) *worst = error;
  }
  if (isnan(sum)) abort();
  return (now() - started) / 1e9;
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  int which = !strcmp(argv[1], "expm1") ? 0 : !strcmp(argv[1], "log1p") ? 1 : 2;
  float (*tested[])(float) = {expm1f, log1pf, exp2f};
  double (*reference[])(double) = {expm1, log1p, exp2};
  uint64_t first = strtoull(argv[2], NULL, 10), count = strtoull(argv[3], NULL, 10);
  double worst = 0, whole = sweep(tested[which], reference[which], first, count, &worst);
  printf("%f %f %f\n", whole, sweep(tested[which], NULL, first, count, &worst), worst);
}
