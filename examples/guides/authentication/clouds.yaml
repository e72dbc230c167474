clouds:
  mycloud:
    auth_type: v3applicationcredential
    region_name: RegionOne
    auth:
      auth_url: https://keystone.example.com/v3
      application_credential_id: YOUR_ID
      application_credential_secret: YOUR_SECRET
