#!/bin/sh
# By the service's name, its ID, or its load balancer's ID.
terraform import bay_service.web web
