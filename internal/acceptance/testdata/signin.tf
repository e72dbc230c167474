data "bay_cloud" "test" {}
