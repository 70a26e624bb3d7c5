// The public headers, their macros and their linkage, as a C++ program uses them.
#include <ring.h>
#include <ringmpi.h>

#include <cstring>

struct point {
    double position[3];
};

int main()
{
    const ringmpi_field field = RINGMPI_FIELD(point, position, MPI_DOUBLE);
    ringmpi_change change = {};
    return field.size != sizeof(point) || change.changed || ringmpi_even_share(7, 3, 1) != 3 ||
           std::strlen(ring_strerror(RING_EINVAL)) == 0;
}
