! The same calls through each of Fortran's three bindings, and a region.
subroutine with_header(values)
  implicit none
  include 'mpif.h'
  double precision :: values(8)
  integer :: status
  call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, status)
  if (status /= 0) stop 99
end subroutine

subroutine with_module(values)
  use mpi
  implicit none
  double precision :: values(8)
  integer :: status, rank
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  call MPI_Allreduce(MPI_IN_PLACE, values, 4, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, status)
  call MPI_Sendrecv(values(5), 1, MPI_DOUBLE_PRECISION, rank, 0, values(6), 1, &
                    MPI_DOUBLE_PRECISION, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, status)
  if (status /= 0) stop 99
end subroutine

subroutine with_f08(values)
  use mpi_f08
  implicit none
  double precision :: values(8)
  call MPI_Allreduce(MPI_IN_PLACE, values, 8, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Barrier(MPI_COMM_WORLD)
end subroutine

program bindings
  use mpi_f08
  use iso_c_binding
  implicit none
  interface
    subroutine profconcat_begin(name) bind(c)
      import
      character(kind=c_char) :: name(*)
    end subroutine
    subroutine profconcat_end() bind(c)
    end subroutine
  end interface
  double precision :: values(8) = 1
  call MPI_Init()
  call with_header(values)
  call with_module(values)
  call profconcat_begin('modern' // c_null_char)
  call with_f08(values)
  call profconcat_end()
  if (nint(values(1)) /= 8) stop 99
  call MPI_Finalize()
end program
