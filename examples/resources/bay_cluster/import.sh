#!/bin/sh
# By the cluster's name or ID.
terraform import bay_cluster.prod prod
