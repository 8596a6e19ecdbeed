#!/bin/sh
# Stands in for a load into a warehouse whose password has expired.
echo "INFO loading the $1 of shop $2"
if [ ! -e warehouse-password ]; then
  echo "ERROR connection to 10.0.3.$2:5432 failed: the password of the user \"etl\" has expired" >&2
  exit 1
fi
sleep 1
echo "::runboard items=$((400 + $$ % 100))"
