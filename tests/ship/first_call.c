/* A delayed function gets all its arguments, in registers and on the stack, at each call. */
#include <stdio.h>

int main(void)
{
	for (int call = 0; call < 2; call++)
		dprintf(1, "%d%d%d%d%d%d%d%d %g%g%g%g%g%g%g%g%g ", 1, 2, 3, 4, 5, 6, 7, 8, 1., 2.,
			3., 4., 5., 6., 7., 8., 9.);
	return 0;
}
